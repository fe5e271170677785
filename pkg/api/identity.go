package api

// An Identity is who the server takes the caller for.
type Identity struct {
	Name   string   `json:"name"`
	UID    string   `json:"uid,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// DisplayName is what people call the holder of an OpenID token: a CI
	// job's actor, or an email address or user name.
	DisplayName string `json:"displayName,omitempty"`
	// Role is "admin", "tenant", "rbac" when Kubernetes RBAC decides beside any
	// grants, or "grants" when they alone do.
	Role string `json:"role"`
	// Claims are those of an OpenID token, spelt as a grant matches them. A
	// claim that is not a list has one value.
	Claims map[string][]string `json:"claims,omitempty"`
	// Roles are what grants give in Namespace, and Grants what they give anywhere.
	Roles  []string `json:"roles,omitempty"`
	Grants []Grant  `json:"grants,omitempty"`
	// Notes say why the caller may have fewer permissions than expected.
	Notes []string `json:"notes,omitempty"`
	// Namespace is where Permissions hold: the one asked about, or else a
	// service account's own. It is empty when they are cluster-wide.
	Namespace   string       `json:"namespace,omitempty"`
	Permissions []Permission `json:"permissions"`
	// Pages is set when the server has pages under /ui/. PublicURL is then the
	// scheme and host at which people reach them, if the server has been told.
	Pages     bool   `json:"pages,omitempty"`
	PublicURL string `json:"publicURL,omitempty"`
}

// A Grant is what the caller has from one grant that its token matches.
type Grant struct {
	// Namespaces are names, in which * stands for any text.
	Namespaces []string `json:"namespaces"`
	Roles      []string `json:"roles"`
}

// A Permission is a verb on a resource of the API group planstore.io.
type Permission struct {
	Resource string `json:"resource"`
	Verb     string `json:"verb"`
}
