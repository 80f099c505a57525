lint_version=v2.15.0
lint_dir=$cache/golangci-lint-$lint_version
if [[ ! -x $lint_dir/golangci-lint ]]; then
	GOBIN=$lint_dir go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$lint_version"
fi
ln -sf "$lint_dir/golangci-lint" "$cache/bin/"
golangci-lint version
