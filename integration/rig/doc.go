// Package rig runs buses in tests against a broker from package harness.
//
//	v := harness.NewVhost(t)
//	b := rig.Service(t, v.URL, "billing")
//	got := rig.Record[OrderCreated](b, nil)
//	b.MustStart()
//	b.MustPublish(OrderCreated{ID: "1"})
//	calls := got.Await(1)
//
// A [Bus] keeps its log and notices, and is closed when the test ends. [Record] keeps a handler's
// calls, and a [Gate] holds them. [Go], [Receive] and [ByDeadline] wait for a call that should not hang.
// [Declare] puts a plan on the broker, as an operator would, [Declared] reads it back, and [Topodump] runs the command.
//
// What fails the test must be called from the test's goroutine. Every wait lasts at most [harness.Patience].
package rig
