// Package origin keeps web pages away from a server that is not theirs. A
// browser lets any page post to, or open a WebSocket on, any address that the
// user's machine can reach, loopback included. It imports only the standard
// library.
package origin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Guard answers 403 to requests that a page from another origin has made, and
// passes the rest to next. Programs other than browsers are not affected.
//
// Without TLS it also refuses a Host other than localhost, an IP address or one
// of names. That stops DNS rebinding, in which a page's own name comes to point
// at this server and so makes it the page's origin. With TLS the certificate
// does that.
func Guard(next http.Handler, names ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.TLS == nil && !knownHost(r.Host, names):
			refuse(w, fmt.Sprintf("this server does not go by the name %q: use its IP address, or TLS", r.Host))
		case foreign(r):
			refuse(w, "a web page from another origin may not use this server")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func knownHost(hostPort string, names []string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if _, err := netip.ParseAddr(host); err == nil || strings.EqualFold(host, "localhost") {
		return true
	}
	for _, name := range names {
		if strings.EqualFold(host, name) {
			return true
		}
	}
	return false
}

func foreign(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		scheme := "http://"
		if r.TLS != nil {
			scheme = "https://"
		}
		return !strings.EqualFold(origin, scheme+r.Host)
	}
	// Scripts and images are fetched without an Origin. Following a link is fine:
	// the page that held it sees nothing of the answer.
	site := r.Header.Get("Sec-Fetch-Site")
	followsLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	return (site == "cross-site" || site == "same-site") && !followsLink
}

// refuse answers in the shape of the public API's errors.
func refuse(w http.ResponseWriter, message string) {
	quoted, _ := json.Marshal(message)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(http.StatusForbidden)
	fmt.Fprintf(w, `{"error":{"code":"denied","message":%s,"retryable":false}}`+"\n", quoted)
}
