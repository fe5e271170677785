package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/ansi"
	"github.com/planstore/planstore/pkg/client"
)

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs " + readForm.String(),
		Short: "Print a run's log, or follow it",
		Long: `Print an attempt's log as far as it has arrived. With -f, wait for the attempt
to begin, and read on until it has ended or is lost, through restarts of the server.`,
		Example: `  planstore logs team-a/network -f
  planstore logs team-a/network/main-2 --tail 20 --masked`,
		Args: argsBetween(1, 1),
	}
	var opts client.LogOptions
	cmd.Flags().BoolVarP(&opts.Follow, "follow", "f", false, "read on until the attempt ends")
	tail := cmd.Flags().Int("tail", 0, "start `N` lines before the end (default: at the start)")
	cmd.Flags().BoolVar(&opts.Masked, "masked", false, "mask secrets")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		ref, err := readForm.parse(args[0])
		switch {
		case err != nil:
			return err
		case r.asJSON:
			return usagef("a log is plain text: leave --json out")
		case *tail < 0 || *tail > client.MaxTail:
			return usagef("--tail %d: want 0 to %d lines", *tail, client.MaxTail)
		case cmd.Flags().Changed("tail"):
			opts.Tail = tail
		}
		opts.Wait = opts.Follow
		log, err := r.api.Log(ctx, ref, opts)
		if errors.Is(err, client.ErrForbidden) && !opts.Masked {
			err = fmt.Errorf("%w\nA viewer may read it with --masked", err)
		}
		if err != nil {
			return err
		}
		defer log.Close()
		if !isExact(ref) {
			r.notef("Using %s", log.Ref)
		}
		if err := r.copyLog(log); err != nil {
			return err
		}
		// Without the record, a log that broke off looks like one that ended.
		if record, err := recordAfterLog(ctx, r.api, log.Ref); err == nil && (opts.Follow || record.Finished.IsZero()) {
			r.notef("%s %s", log.Ref, describeState(record))
		}
		return nil
	}, readForm.complete)
}

// recordAfterLog tries a few connections, since during an upgrade one may reach a replica from before records.
func recordAfterLog(ctx context.Context, api *client.Client, ref client.Ref) (record client.Record, err error) {
	for range 10 {
		record, err = api.Record(ctx, ref)
		if p, ok := errors.AsType[*client.Problem](err); !ok || p.Code != client.CodeNoRoute {
			break
		}
	}
	return record, err
}

// copyLog passes on text as soon as it has arrived, even a prompt that has no line end.
func (c *console) copyLog(log io.Reader) error {
	if !c.outTerminal {
		_, err := io.Copy(c.out, log)
		return err
	}
	parts := bufio.NewScanner(log)
	parts.Split(splitShowable)
	var shown bytes.Buffer
	lineOpen := false
	for parts.Scan() {
		// copyPrintable ends a line that it finds open, which here goes on.
		part := parts.Bytes()
		lineOpen = part[len(part)-1] != '\n'
		shown.Reset()
		if err := copyPrintable(&shown, bytes.NewReader(part), c.colour); err != nil {
			return err
		}
		text := shown.Bytes()
		if lineOpen {
			text = bytes.TrimSuffix(text, []byte("\n"))
		}
		if _, err := c.out.Write(text); err != nil {
			return err
		}
	}
	if lineOpen {
		_, _ = io.WriteString(c.out, "\n") // the log is what matters
	}
	return parts.Err()
}

// unfinishedCode matches the start of an escape sequence, or of "\r\n".
var unfinishedCode = regexp.MustCompile(`(\r|\x1b(\[[0-9;:?]*)?)$`)

// splitShowable takes whole lines, or else an open one as far as what follows cannot change how it is shown.
func splitShowable(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.LastIndexByte(data, '\n') + 1
	switch {
	case end > 0:
	case atEOF:
		end = len(data)
	default:
		end = len(data) - len(unfinishedCode.Find(data[max(0, len(data)-ansi.MaxLength):]))
		for start := max(0, end-utf8.UTFMax+1); start < end; start++ {
			if !utf8.FullRune(data[start:end]) {
				end = start
			}
		}
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

// describeState follows an attempt's name.
func describeState(record client.Record) string {
	switch {
	case record.State == client.Running:
		return "is still running"
	case record.State == client.Lost:
		return "is lost: its runner has fallen silent, and may have been killed"
	case record.State == client.Failed && record.ExitCode != nil && *record.ExitCode != 0:
		return fmt.Sprintf("failed with exit code %d", *record.ExitCode)
	}
	return string(record.State)
}

func waitCommand() *cobra.Command {
	form := targetForm{3, 4}
	cmd := &cobra.Command{
		Use:   "wait " + form.String(),
		Short: "Wait for an attempt to end",
		Long: `Wait until an attempt has ended or is lost, even if it has not begun yet.
It exits with 0 only if the attempt succeeded.`,
		Example: `  planstore wait team-a/network/main-2 --timeout 30m`,
		Args:    argsBetween(1, 1),
	}
	var timeout *time.Duration
	cmd.Flags().Var(optionalDuration{&timeout}, "timeout", "give up after this long (default: never)")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		ref, err := form.parse(args[0])
		if err != nil {
			return err
		}
		if timeout != nil && *timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, *timeout)
			defer cancel()
		}
		record, err := r.api.Wait(ctx, ref)
		switch {
		case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
			return exitWith{exitFailure, fmt.Errorf("timed out after %s: %s", *timeout, strings.TrimPrefix(err.Error(), ctx.Err().Error()+": "))}
		case err != nil:
			return err
		case r.asJSON:
			r.printJSON(record)
		case record.State == client.Succeeded:
			r.printf("%s succeeded", args[0])
		}
		if record.State != client.Succeeded {
			return fmt.Errorf("%s %s; see 'planstore logs %[1]s'", args[0], describeState(record))
		}
		return nil
	}, form.complete)
}
