package monitoring

import (
	"io"
	"net/http"
	"testing"

	// The test cache must see the sources of the binary that TestMain builds.
	_ "github.com/mayfly/mayfly/cmd/internal/cli"
	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

var binary string

func TestMain(m *testing.M) { harness.BuildAndRun(m, &binary) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fetch gets a URL, with headers given as name, value, name, value.
func fetch(url string, headers ...string) (status int, body string, err error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}
