package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/client"
)

// A File is an artifact to upload.
type File struct {
	Name    client.Artifact
	Content *io.SectionReader
}

func inMemory(name client.Artifact, data []byte) File {
	return File{name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))}
}

// end stores the files, then the rest of the log, and last the record, which
// tells readers that the others are whole. A plan whose files cannot be stored
// has failed. It says what it could not store, and returns an error if that
// includes the record or a plan's files. code is nil if no command ran.
func (a *attempt) end(state client.RunState, code *int, files []File) (Outcome, error) {
	go a.giveUpOnSignal()
	outcome := Outcome{State: state}
	how := "The command " + string(state)
	if code != nil {
		outcome.ExitCode = *code
		how += fmt.Sprintf(" with exit code %d", *code)
	}
	err := a.takeOver()
	if a.refused != nil {
		return outcome, a.refused // stream has said so
	}
	if err != nil {
		a.Notef("ERROR: NOTHING WAS STORED. %s, and the output above is its only account: %v", how, err)
		return outcome, err
	}
	outcome.Ref = a.slot.Ref

	digests, filesErr := a.putFiles(files)
	switch {
	case filesErr != nil && a.slot.Record.Action == client.KindPlan:
		outcome.State = client.Failed
		a.logf("%v", filesErr)
	case filesErr != nil:
		a.Notef("Warning: %v", filesErr)
		filesErr = nil
	case a.slot.Record.Action == client.KindPlan && len(digests) > 0:
		a.slot.Record.SHA256 = digests
	}
	if err := a.completeLog(); err != nil {
		a.Notef("ERROR: THE LOG OF %s IS INCOMPLETE. Keep the output above: %v", a.slot.Ref, err)
	}

	// Every try sends the same record, since an attempt that has ended takes no other.
	record := a.record(outcome.State)
	record.ExitCode = code
	err = a.retry(func() error {
		ctx, cancel := context.WithTimeout(a.ctx, callTimeout)
		defer cancel()
		return a.putRecord(ctx, record)
	})
	if err != nil {
		a.Notef("ERROR: THE RECORD OF %s WAS NOT STORED. %s, but the attempt will read as lost: %v", a.slot.Ref, how, err)
	}
	if filesErr != nil {
		return outcome, filesErr
	}
	return outcome, err
}

// giveUpOnSignal lets the user stop waiting for a server that is away.
func (a *attempt) giveUpOnSignal() {
	for {
		select {
		case <-a.ctx.Done():
			return
		case sig := <-a.signals:
			if sig == syscall.SIGINT || sig == syscall.SIGTERM {
				time.AfterFunc(lastChance, a.cancel)
			}
		}
	}
}

// takeOver stops stream, and begins the attempt if stream could not.
func (a *attempt) takeOver() error {
	a.stopStream()
	if a.refused == nil && a.heard.IsZero() {
		return a.retry(func() error { return a.announce(a.ctx) })
	}
	return nil
}

// putFiles returns the digests that belong in a plan's record.
func (a *attempt) putFiles(files []File) (map[client.Artifact]string, error) {
	if len(files) > 0 {
		a.startStream() // A long upload must not make the attempt read as lost.
		defer a.stopStream()
	}
	digests := map[client.Artifact]string{}
	for _, file := range files {
		receipt, err := a.put(file)
		if err != nil {
			return nil, fmt.Errorf("cannot store %s/%s: %w", a.slot.Ref, file.Name, err)
		}
		if file.Name == client.PlanBin || file.Name == client.PlanJSON {
			digests[file.Name] = receipt.SHA256
		}
	}
	return digests, nil
}

// slowestUpload is the rate, in bytes a second, below which an upload is taken
// to have stalled.
const slowestUpload = 128 << 10

func (a *attempt) put(file File) (receipt client.Receipt, err error) {
	size := file.Content.Size()
	err = a.retry(func() error {
		ctx, cancel := context.WithTimeout(a.ctx, callTimeout+time.Duration(size/slowestUpload)*time.Second)
		defer cancel()
		if a.uploadOnly {
			defer context.AfterFunc(a.signalled, cancel)() // The signal can be for nothing else.
		}
		receipt, err = a.upload(ctx, a.slot.Ref, file)
		return err
	})
	return receipt, err
}

// upload sends a file from its start, however much of it was sent before.
func (r *Runner) upload(ctx context.Context, ref client.Ref, file File) (client.Receipt, error) {
	file.Content = io.NewSectionReader(file.Content, 0, file.Content.Size())
	if r.Upload != nil {
		return r.Upload(ctx, ref, file)
	}
	return r.API.Put(ctx, ref, file.Name, file.Content)
}

// completeLog appends what is left, or else replaces the log with all of it.
func (a *attempt) completeLog() error {
	if a.uploadOnly {
		return nil
	}
	a.filter.flush()
	dropped := a.log.seal()
	// Even with nothing left, one append checks that the sizes agree.
	for checked := false; a.appendErr == nil && (!checked || a.log.pending() > 0); checked = true {
		if err := a.retry(a.appendOnce); err != nil {
			a.appendErr = err
		}
	}
	if a.appendErr != nil {
		whole := a.log.whole()
		if whole == nil {
			return a.appendErr
		}
		if _, err := a.put(File{client.RunLog, whole}); err != nil {
			return err
		}
	}
	if dropped > 0 {
		return errors.New(units.FormatSize(dropped) + " of output found no room in TMPDIR while the server was behind")
	}
	return nil
}
