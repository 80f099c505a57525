//go:build integration

package deploy

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// standInBuilder makes an image that takes the place of golang:1.26 where no
// image can be pulled: this machine's Go toolchain, and the project's modules
// as a proxy in a folder, so that a build in it needs no network.
func standInBuilder(t *testing.T, name string) string {
	run(t, nil, "go", "mod", "download")
	goroot := run(t, nil, "go", "env", "GOROOT")
	downloads := filepath.Join(run(t, nil, "go", "env", "GOMODCACHE"), "cache", "download")

	// Every layer built on the image inherits the label, which is how the
	// clean-up finds this test's layers and no others.
	label := "mayfly-test=" + name
	load := exec.Command("docker", "import",
		"--change", "LABEL "+label,
		"--change", "ENV PATH=/usr/local/go/bin HOME=/tmp GOPROXY=file:///modules GOSUMDB=off GOTOOLCHAIN=local",
		"-", name)
	reader, writer := io.Pipe()
	defer func() { _ = reader.Close() }()
	load.Stdin = reader
	go func() {
		archive := tar.NewWriter(writer)
		writer.CloseWithError(errors.Join(
			archive.WriteHeader(&tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}),
			addToolchain(archive, os.DirFS(goroot)),
			addModules(archive, os.DirFS(downloads)),
			archive.Close()))
	}()
	if out, err := load.CombinedOutput(); err != nil {
		t.Fatalf("docker import: %v\n%s", err, out)
	}
	t.Cleanup(func() { run(t, nil, "docker", "image", "prune", "--all", "--force", "--filter", "label="+label) })
	return name
}

func addToolchain(archive *tar.Writer, goroot fs.FS) error {
	unneeded := []string{"api", "doc", "misc", "test", "src/cmd"}
	return fs.WalkDir(goroot, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (slices.Contains(unneeded, name) || entry.Name() == "testdata"):
			return fs.SkipDir
		case !entry.Type().IsRegular() || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		return addFile(archive, "usr/local/go", goroot, name)
	})
}

var capital = regexp.MustCompile(`[A-Z]`)

// addModules copies what go.sum names from the module cache, whose download
// folder is laid out as a proxy. What is not there, the build does not need.
func addModules(archive *tar.Writer, downloads fs.FS) error {
	sums, err := os.ReadFile("../go.sum")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(sums)) {
		fields := strings.Fields(strings.ToLower(capital.ReplaceAllString(line, "!$0")))
		extensions := []string{".zip"}
		version, onlyGoMod := strings.CutSuffix(fields[1], "/go.mod")
		if onlyGoMod {
			extensions = []string{".mod", ".info"}
		}
		for _, extension := range extensions {
			err := addFile(archive, "modules", downloads, path.Join(fields[0], "@v", version+extension))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

func addFile(archive *tar.Writer, under string, from fs.FS, name string) error {
	content, err := fs.ReadFile(from, name)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: path.Join(under, name), Mode: 0o755, Size: int64(len(content))}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = archive.Write(content)
	return err
}
