package importer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/topology"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/shard"
)

// Each shard makes its own part of a backup, and labels it with the slots that it has at that moment. The parts are
// whole if they have each slot once. They are asked for side by side, so only a move that is decided within those few
// milliseconds spoils them, and that shows before anything is written.

// partAttempts is how often the parts are asked for.
const partAttempts = 20

// downloadShards returns one file with all the shards' keys.
func downloadShards(ctx context.Context, layout *topology.Layout, out *Output, o *Options,
) (io.ReadCloser, int64, error) {
	for attempt := 1; ; attempt++ {
		if err := layout.RequireUp(); err != nil {
			return nil, 0, fmt.Errorf("%w, so a backup would lack its keys", err)
		}
		if !layout.Spread {
			return downloadFromAny(ctx, layout.Shards[0], out, o)
		}
		file, size, err := downloadParts(ctx, layout, out, o)
		if !errors.Is(err, rdb.ErrMismatch) || attempt == partAttempts {
			return file, size, err
		}
		o.report("slots have moved while the shards were asked; trying again")
		time.Sleep(retryPause)
		layout, err = topology.Read(ctx, layout.Ways())
		if err != nil {
			return nil, 0, err
		}
	}
}

// downloadFromAny turns to another of the shard's nodes if one cannot be reached.
func downloadFromAny(ctx context.Context, s topology.Shard, out *Output, o *Options) (io.ReadCloser, int64, error) {
	l, err := openLane(ctx, s.Ways)
	if err != nil {
		return nil, 0, err
	}
	l.close()
	return download(ctx, s.Ways[l.current], out, o)
}

func downloadParts(ctx context.Context, layout *topology.Layout, out *Output, o *Options,
) (io.ReadCloser, int64, error) {
	parts, sizes := make([]io.ReadCloser, len(layout.Shards)), make([]int64, len(layout.Shards))
	var asking errgroup.Group
	for i, s := range layout.Shards {
		request := *out
		request.part, request.keysOnly = true, s.Name != shard.Main
		asking.Go(func() (err error) {
			parts[i], sizes[i], err = downloadFromAny(ctx, s, &request, o)
			if err != nil {
				return fmt.Errorf("the shard %s: %w", s.Name, err)
			}
			return nil
		})
	}
	closeParts := func() {
		for _, part := range parts {
			if part != nil {
				_ = part.Close() // it was only read
			}
		}
	}
	if err := asking.Wait(); err != nil {
		closeParts()
		return nil, 0, err
	}
	var total int64
	var files []*bufio.Reader
	for i, part := range parts {
		total += sizes[i]
		files = append(files, bufio.NewReaderSize(part, readBufferBytes))
	}
	merger, err := rdb.NewMerger(files)
	if err != nil {
		closeParts()
		return nil, 0, err
	}
	r, w := io.Pipe()
	go func() {
		defer closeParts()
		w.CloseWithError(merger.Merge(w))
	}()
	return r, total, nil
}

// openInputs makes one input of several files, which must be the parts of a whole backup.
func openInputs(ctx context.Context, paths []string) (*input, error) {
	if len(paths) == 1 {
		return openInput(ctx, paths[0])
	}
	var files []*bufio.Reader
	for _, path := range paths {
		in, err := openInput(ctx, path)
		if err != nil {
			return nil, err
		}
		defer in.close()
		file, err := unpack(bufio.NewReaderSize(io.NewSectionReader(in.file, 0, in.size), readBufferBytes))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", in.name, err)
		}
		files = append(files, file)
	}
	merger, err := rdb.NewMerger(files)
	if err != nil {
		return nil, fmt.Errorf("%w; import other files one at a time, and a part with --partial", err)
	}
	r, w := io.Pipe()
	go func() { w.CloseWithError(merger.Merge(w)) }()
	merged := &input{name: "the merged parts"}
	if err := merged.spool(ctx, r); err != nil {
		merged.close()
		return nil, err
	}
	return merged, nil
}

// checkPart refuses one shard's part, unless that is what is wanted.
func checkPart(part *rdb.Part, o *Options) error {
	if part == nil || o.Partial {
		return nil
	}
	return fmt.Errorf("the file has only the keys of the shard %.40q, with %d of %d slots: "+
		"name a file of each shard, or add --partial to load this one alone", part.Shard, part.Slots.Len(), shard.Slots)
}
