package manual

import (
	"go/doc"
	"maps"
	"slices"
	"strings"
	"testing"
)

// TestPackageMap lists every package with the first sentence of its comment.
func TestPackageMap(t *testing.T) {
	s := parseSource(t)
	var text, section string
	for _, folder := range slices.Sorted(maps.Keys(s.folders)) {
		if standIns[folder] != "" {
			continue
		}
		if top, _, _ := strings.Cut(folder, "/"); top != section {
			section = top
			text += "\n## " + top + "\n\n" + tableHead("Package", "Its job")
		}
		var job string
		for _, file := range s.folders[folder] {
			if file.Doc != nil && job == "" {
				job = new(doc.Package).Synopsis(file.Doc.Text())
			}
		}
		if job == "" {
			t.Errorf("%s has no package comment", folder)
		}
		text += tableRow("["+code(folder)+"](../../"+folder+")", job)
	}
	checkGenerated(t, "docs/design/packages.md", text)
}
