package api

// Takes reports whether a layer passes the filter. What cannot be read passes,
// since it may be anything.
func (f StatusFilter) Takes(s LayerStatus) bool {
	p := s.Plan
	switch {
	case f == AllLayers, s.State == StateUnknown && p == nil:
		return true
	case f == OnlyRunning:
		return len(s.Running) > 0 || s.State == StateRunning
	case f == OnlyFailed && (s.State == StateFailed || s.State == StateLost):
		return true
	case f == OnlyFailed && s.LastApply == nil:
		return s.Incomplete
	case f == OnlyFailed:
		return s.LastApply.State == Failed || s.LastApply.State == Lost
	case p == nil || p.Applied:
		return false
	case f == AwaitingApproval:
		return p.Approval != "" && !p.Approval.Allows()
	case p.Error != "":
		return true
	case f == OnlyDrifted:
		return p.Drifted && !p.HasChanges
	case f == Destroys:
		return p.Destroy > 0
	}
	return p.HasChanges
}
