package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/terminal"
	"github.com/warren/warren/topology"
	"github.com/warren/warren/topology/render"
)

type applyCommand struct {
	Paths  []string `arg:"" name:"path" help:"Manifests, folders, or -."`
	DryRun bool     `help:"List what would be done, and change nothing."`
	Prune  bool     `help:"Also remove these services' left-over queues and stale bindings. A queue with messages or consumers stays."`
	Yes    bool     `help:"Agree to what --prune lists."`
	brokerFlags
}

func (applyCommand) Help() string {
	return `It declares lazy parts too, so that a service with Config.NoDeclare finds all that it needs. If anything on the broker conflicts with the plan, it changes nothing and exits 1.

Examples:

  topodump apply services/billing --url amqp://admin:pass@host/
  topodump apply services/billing --prune --dry-run
  topodump apply services/billing --prune --yes`
}

func (a *applyCommand) Run(c *console) error {
	// A signal may end it anywhere: a second run goes on from there.
	ctx := context.Background()
	manifests, err := sourceFlags{}.manifests(c, a.Paths)
	if err != nil {
		return err
	}
	for _, m := range manifests {
		if !m.HasPlan() {
			c.note("topodump: the manifest of %s has no plan, so it is only stored: the service declares its own queues", m.Service)
		}
	}
	broker, err := a.open()
	if err != nil {
		return err
	}
	defer broker.Close()
	held, skipped, err := readLive(ctx, c, broker)
	if err != nil {
		return err
	}
	rollout, err := topology.PlanRollout(manifests, held)
	if err != nil {
		return err
	}
	if len(rollout.Conflicts) > 0 {
		defer c.note("%s. Nothing was changed.", terminal.Count(len(rollout.Conflicts), "conflict"))
		return cmp.Or(render.Changes(c.out, rollout.Conflicts, c.textOptions()), errFound)
	}
	if !a.Prune {
		rollout.LeftQueues, rollout.LeftBindings = nil, nil
	}
	if skipped > 0 && len(rollout.LeftQueues)+len(rollout.LeftBindings) > 0 {
		return fmt.Errorf("nothing was changed: %s on the broker could not be read, and may need what --prune would remove: "+
			"store each again with apply, or delete the queue of a service that is gone", terminal.Count(skipped, "manifest"))
	}
	session, err := broker.Begin(ctx)
	if err != nil {
		return err
	}
	defer session.End()
	return a.roll(ctx, c, session, rollout)
}

func (a *applyCommand) roll(ctx context.Context, c *console, session *admin.Session, r topology.Rollout) error {
	verdicts, err := session.Verdicts(ctx, r.LeftQueues)
	if err != nil {
		return err
	}
	steps := stepList{out: bufio.NewWriter(c.out), paint: c.paint}
	steps.rollout(r)
	additions := steps.count
	steps.pruning(r.LeftBindings, verdicts)
	if err := steps.out.Flush(); err != nil {
		return err
	}
	switch {
	case steps.count == 0:
		c.note("Nothing to do.")
		return nil
	case a.DryRun:
		c.note("%s to make. This was a dry run.", terminal.Count(steps.count, "change"))
		return nil
	case steps.count > additions && !a.Yes:
		return errors.New("nothing was changed: add --yes to remove what is listed")
	}
	if err := session.Apply(ctx, r); err != nil {
		return err
	}
	kept, err := session.Prune(ctx, r.LeftBindings, verdicts)
	steps.pruning(nil, kept)
	if err = cmp.Or(err, steps.out.Flush()); err == nil {
		c.note("%s made.", terminal.Count(steps.count-len(kept), "change"))
	}
	return err
}

// stepList prints what apply does, and counts the steps that change something.
type stepList struct {
	out   *bufio.Writer
	paint terminal.Paint
	count int
}

func (s *stepList) step(color func(string) string, verb, what string) {
	_, _ = fmt.Fprintln(s.out, color(fmt.Sprintf("%-7s", verb)), terminal.Escape(what))
	if verb != "keep" {
		s.count++
	}
}

func (s *stepList) rollout(r topology.Rollout) {
	for _, x := range r.Declare.Exchanges {
		s.step(s.paint.Green, "declare", "exchange "+x.Name)
	}
	for _, q := range r.Declare.Queues {
		s.step(s.paint.Green, "declare", "queue "+q.Name)
	}
	for _, b := range r.Declare.Bindings {
		s.step(s.paint.Green, "bind", b.Label())
	}
	for _, m := range r.Store {
		s.step(s.paint.Green, "store", "the manifest of "+m.Manifest.Service)
	}
}

func (s *stepList) pruning(bindings []topology.LeftBinding, verdicts []topology.Verdict) {
	for _, b := range bindings {
		s.step(s.paint.Red, "unbind", b.Label())
	}
	for _, v := range verdicts {
		if v.Keep == "" {
			s.step(s.paint.Red, "delete", "queue "+v.Name)
		} else {
			s.step(s.paint.Yellow, "keep", "queue "+v.Name+": "+v.Keep)
		}
	}
}
