package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/client"
)

func putCommand() *cobra.Command {
	form := targetForm{4, 4}
	return remoteCommand(&cobra.Command{
		Use:   "put " + form.String() + " ARTIFACT FILE|-",
		Short: "Upload an artifact",
		Long:  "Upload a file, or standard input, as an artifact. It replaces any earlier one.",
		Example: `  planstore put team-a/network/run-1/0 plan.json plan.json
  tofu apply plan.bin | planstore put team-a/network/run-2/0 run.log -`,
		Args: argsBetween(3, 3),
	}, func(ctx context.Context, r *remote, args []string) error {
		ref, err := parseUploadTarget(form, args[0])
		if err != nil {
			return err
		}
		artifact, err := parseArtifact(args[1])
		if err != nil {
			return err
		}
		in, err := r.openInput(ctx, args[2])
		if err != nil {
			return err
		}
		defer in.Close()
		stored, err := r.put(ctx, ref, artifact, in)
		if err == nil && r.asJSON {
			r.printJSON(stored)
		}
		return err
	}, form.complete, completeArtifact, completeFile)
}

func parseUploadTarget(form targetForm, arg string) (client.Ref, error) {
	ref, err := form.parse(arg)
	if err == nil && (ref.Run == client.Latest || ref.Attempt == client.Latest) {
		err = usagef("%q: latest is only for reading; name the run and the attempt", arg)
	}
	return ref, err
}

func (r *remote) put(ctx context.Context, ref client.Ref, artifact client.Artifact, in input) (transfer, error) {
	metered := r.newMeter(string(artifact), in.content, in.size)
	receipt, err := r.api.Put(ctx, ref, artifact, metered)
	metered.clear()
	if err != nil {
		return transfer{}, err
	}
	if !r.asJSON {
		r.printf("Stored %s/%s (%s)", ref, artifact, units.FormatSize(receipt.Size))
	}
	return newTransfer(ref, artifact, receipt.Size, receipt.SHA256), nil
}

// An input is something to upload.
type input struct {
	content io.Reader
	size    int64 // negative if unknown
	io.Closer
}

// openInput opens a file, or standard input for "-".
func (c *console) openInput(ctx context.Context, name string) (input, error) {
	if name == "-" {
		return spoolInput(ctx, input{c.in, -1, io.NopCloser(nil)})
	}
	f, err := os.Open(name)
	if err != nil {
		return input{}, fmt.Errorf("%w; check the file's name", err)
	}
	info, err := f.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = usagef("%s is a directory: name a file", name)
	case info.Mode().IsRegular():
		return input{f, info.Size(), f}, nil
	default:
		return spoolInput(ctx, input{f, -1, f})
	}
	f.Close()
	return input{}, err
}

// spoolInput reads a pipe to its end before the upload starts. The program that
// feeds it may pause for minutes, which the server would take for a stalled
// caller; and only a file can be sent again.
func spoolInput(ctx context.Context, pipe input) (input, error) {
	tmp, noScratch := os.CreateTemp("", "planstore-")
	if noScratch != nil {
		return pipe, nil // streaming is the next best thing
	}
	defer pipe.Close()
	spooled := input{content: tmp, Closer: tmp}
	err := interruptible(ctx, func() (err error) {
		if err = os.Remove(tmp.Name()); err != nil {
			return err
		}
		if spooled.size, err = io.Copy(tmp, pipe.content); err != nil {
			return err
		}
		_, err = tmp.Seek(0, io.SeekStart)
		return err
	})
	if err != nil {
		tmp.Close()
		return input{}, fmt.Errorf("cannot copy the input to a temporary file: %w; check the space in TMPDIR", err)
	}
	return spooled, nil
}
