package servertest

import "github.com/planstore/planstore/internal/auth"

// JobToken returns a token of a CI job that has only perms, and only in that
// namespace. Jobs with the same subject are one caller, and share their permissions.
func (s *Server) JobToken(namespace, subject string, job auth.Job, perms ...auth.Permission) string {
	token := s.identities.add(namespace, subject, perms)
	s.identities.mu.Lock()
	defer s.identities.mu.Unlock()
	s.identities.callers[token].Job = job
	return token
}
