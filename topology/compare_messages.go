package topology

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

const renameCure = "Keep the wire name with MessageName and MessageNamespace, or let subscribers read both with Formerly before any publisher changes."

func (p Publication) label() string  { return Route{p.Exchange, p.RoutingKey}.label() }
func (s Subscription) label() string { return Route{s.Exchange, s.RoutingKey}.label() }

// renames pairs what went with what came: first by the type's name, then by its schema.
func renames[T any](gone, come []T, typeName func(T) string, schema func(T) json.RawMessage) (renamed []pair[T], stillGone, stillCome []T) {
	renamed, gone, come = matchUnique(gone, come, typeName)
	alike, gone, come := matchUnique(gone, come, func(each T) string {
		if s := shapeOf(schema(each)); s == nil || len(s.fields) == 0 {
			return ""
		}
		return canonical(schema(each))
	})
	return append(renamed, alike...), gone, come
}

func (v *versions) publications() {
	same, gone, come := match(v.was.Publishes, v.is.Publishes, func(p Publication) string { return p.label() + "\x00" + string(p.Kind) })
	otherKind, gone, come := match(gone, come, Publication.label)
	for _, p := range slices.Concat(same, otherKind) {
		name := p.is.label()
		v.setting("publication", name, "the kind", p.was.Kind, p.is.Kind, p.was.Kind == Request || p.is.Kind == Request)
		v.setting("publication", name, "the type's name", p.was.Type, p.is.Type, false)
		v.setting("publication", name, "the content type", p.was.ContentType, p.is.ContentType, true)
		v.setting("publication", name, "drop_unrouted", p.was.DropUnrouted, p.is.DropUnrouted, false)
		v.schema("publication", name, p.was.Schema, p.is.Schema, isSent)
		v.reply("publication", name, p.was.Reply, p.is.Reply, isRead)
	}
	renamed, gone, come := renames(gone, come, func(p Publication) string { return p.Type }, func(p Publication) json.RawMessage { return p.Schema })
	for _, p := range renamed {
		v.add(Change{
			Code: CodeRenamed, Entity: "publication", Name: p.was.label() + " → " + p.is.label(), Breaking: true,
			Detail: fmt.Sprintf("subscribers of %s no longer get it", p.was.Type), Cure: renameCure,
		})
	}
	for _, p := range gone {
		c := Change{Code: CodeRemoved, Entity: "publication", Name: p.label(), Detail: p.Type}
		if v.heard[Route{p.Exchange, p.RoutingKey}] {
			c.Detail += ", which is still subscribed to"
		}
		v.add(c)
	}
	for _, p := range come {
		v.add(Change{Code: CodeAdded, Entity: "publication", Name: p.label(), Detail: p.Type})
	}
}

func (v *versions) subscriptions() {
	same, gone, come := match(v.was.Subscribes, v.is.Subscribes, func(s Subscription) string { return s.label() + "\x00" + s.Queue })
	moved, gone, come := match(gone, come, Subscription.label)
	upgradedFrom := map[string]string{}
	for _, s := range slices.Concat(same, moved) {
		name := s.is.label()
		if s.was.Queue != s.is.Queue && !v.renamed() {
			v.add(Change{
				Code: CodeRenamed, Entity: "queue", Name: s.was.Queue + " → " + s.is.Queue, Breaking: s.was.Mode == Shared || s.was.Mode == Ordered,
				Detail: "the old queue keeps filling, and nothing reads it", Cure: "Keep its name with Queue, or drain it and delete it with topodump apply --prune.",
			})
		}
		if s.was.UpgradedTo == "" && s.is.UpgradedTo != "" {
			upgradedFrom[s.is.UpgradedTo] = name
		} else {
			v.setting("subscription", name, "the type's name", s.was.Type, s.is.Type, false)
			v.setting("subscription", name, "upgraded_to", s.was.UpgradedTo, s.is.UpgradedTo, false)
		}
		v.setting("subscription", name, "the mode", s.was.Mode, s.is.Mode, s.was.Queue == s.is.Queue)
		v.setting("subscription", name, "the content type", s.was.ContentType, s.is.ContentType, true)
		v.setting("subscription", name, "retry_ms", fmt.Sprint(s.was.RetryMS), fmt.Sprint(s.is.RetryMS), false)
		v.schema("subscription", name, s.was.Schema, s.is.Schema, isRead)
		v.reply("subscription", name, s.was.Reply, s.is.Reply, isSent)
	}
	come = where(come, func(s Subscription) bool {
		former, upgraded := upgradedFrom[s.RoutingKey]
		if upgraded {
			v.add(Change{Code: CodeRenamed, Entity: "subscription", Name: former + " → " + s.label(), Detail: "the former name is still read"})
		}
		return !upgraded
	})
	renamed, gone, come := renames(gone, come, func(s Subscription) string { return s.Type }, func(s Subscription) json.RawMessage { return s.Schema })
	for _, s := range renamed {
		v.add(Change{
			Code: CodeRenamed, Entity: "subscription", Name: s.was.label() + " → " + s.is.label(), Breaking: true,
			Detail: fmt.Sprintf("nothing reads what is in %s, or is still sent there", s.was.Queue), Cure: renameCure,
		})
	}
	for _, s := range gone {
		v.add(Change{Code: CodeRemoved, Entity: "subscription", Name: s.label(), Detail: s.Type + " on " + s.Queue})
	}
	for _, s := range come {
		v.add(Change{Code: CodeAdded, Entity: "subscription", Name: s.label(), Detail: s.Type + " on " + s.Queue})
	}
}

func (v *versions) setting(entity, name, what string, was, is any, breaking bool) {
	if was != is {
		text := func(value any) string { return cmp.Or(fmt.Sprint(value), "the default") }
		v.add(Change{Code: CodeChanged, Entity: entity, Name: name, Breaking: breaking, Detail: fmt.Sprintf("%s was %s, and is %s", what, text(was), text(is))})
	}
}

func (v *versions) reply(entity, name string, was, is *Reply, use use) {
	if was != nil && is != nil {
		v.setting(entity, name, "the reply's type", was.Type, is.Type, false)
		v.schema(entity, name+" (reply)", was.Schema, is.Schema, use)
	}
}

// use is what a service does with values of a schema.
type use int

const (
	isSent use = iota
	isRead
	isStored
)

// schema judges a change by who meets whom in a deploy: what is sent
// meets readers built for the old schema, and a reader meets old messages.
func (v *versions) schema(entity, name string, was, is json.RawMessage, use use) {
	if bytes.Equal(was, is) || canonical(was) == canonical(is) {
		return
	}
	older, newer := shapeOf(was), shapeOf(is)
	forOld, forNew := fit(newer, older), fit(older, newer)
	c := Change{Code: CodeSchemaChanged, Entity: entity, Name: name}
	c.Breaking = use != isRead && len(forOld.clashes)+len(forOld.unsent) > 0 || use != isSent && len(forNew.clashes) > 0
	var facts []string
	for _, clash := range forOld.clashes {
		facts = append(facts, fmt.Sprintf("%q was %s, and is %s", clash.field, clash.read, clash.sent))
	}
	for _, clash := range forNew.clashes {
		facts = append(facts, fmt.Sprintf("%q was %s, and is %s", clash.field, clash.sent, clash.read))
	}
	for _, field := range forOld.unsent {
		facts = append(facts, fmt.Sprintf("%q is gone", field))
	}
	for _, field := range forNew.unsent {
		facts = append(facts, fmt.Sprintf("%q is new", field))
	}
	c.Detail = cmp.Or(strings.Join(unique(facts), "; "), "no field or type is known to differ")
	if c.Breaking && use == isStored {
		c.Cure = "Raise the keyspace's version."
	} else if c.Breaking {
		c.Cure = "Raise MessageVersion, and let subscribers read both versions with Formerly."
	}
	v.add(c)
}

// canonical drops the order of keys and the spacing.
func canonical(schema json.RawMessage) string {
	var value any
	if json.Unmarshal(schema, &value) != nil {
		return ""
	}
	text, _ := json.Marshal(value) // what was decoded can be encoded
	return string(text)
}
