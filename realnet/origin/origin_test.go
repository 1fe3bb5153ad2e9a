package origin

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestGuard(t *testing.T) {
	guarded := Guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), "node1.example")
	for _, c := range []struct {
		name, method, url, origin, site, dest string
		allowed                               bool
	}{
		{name: "curl", url: "http://127.0.0.1:80/", allowed: true},
		{name: "IPv6", url: "http://[::1]:80/", allowed: true},
		{name: "its own name", url: "http://NODE1.example:80/", allowed: true},
		{name: "its own page", url: "http://localhost:80/", origin: "http://localhost:80", site: "same-origin", allowed: true},
		{name: "any name over TLS", url: "https://seq.example/", origin: "https://seq.example", allowed: true},
		{name: "a link", method: "GET", url: "http://localhost/", site: "cross-site", dest: "document", allowed: true},
		{name: "another site", url: "http://127.0.0.1:80/", origin: "http://other.example"},
		{name: "another port", url: "http://localhost:80/", origin: "http://localhost:81"},
		{name: "another scheme", url: "https://seq.example/", origin: "http://seq.example"},
		{name: "a sandboxed page", url: "http://localhost:80/", origin: "null"},
		{name: "a script tag", method: "GET", url: "http://localhost/", site: "cross-site", dest: "script"},
		{name: "a frame", method: "GET", url: "http://localhost/", site: "same-site", dest: "iframe"},
		{name: "rebinding", url: "http://other.example:80/", origin: "http://other.example:80", site: "same-origin"},
		{name: "rebinding, with no Origin", method: "GET", url: "http://localhost.other.example/"},
	} {
		if c.method == "" {
			c.method = http.MethodPost
		}
		r, w := httptest.NewRequest(c.method, c.url, nil), httptest.NewRecorder()
		r.Header.Set("Origin", c.origin)
		r.Header.Set("Sec-Fetch-Site", c.site)
		r.Header.Set("Sec-Fetch-Dest", c.dest)
		guarded.ServeHTTP(w, r)
		if refused := w.Code == http.StatusForbidden && json.Valid(w.Body.Bytes()); refused == c.allowed {
			t.Errorf("%s: %d %s", c.name, w.Code, w.Body)
		}
	}
}
