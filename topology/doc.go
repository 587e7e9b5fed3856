// Package topology describes what services publish, subscribe to and declare, and reasons about
// many of them together. It reads only what it is handed, and never reaches a broker.
//
// # One service
//
// A [Manifest] lists a service's messages and its [Plan]: the exchanges, queues and bindings that its bus
// declares. The bus gives one from its Topology method; a [Planner] derives the plan.
// [Manifest.Permissions] is the least that the service's broker user needs.
//
// # Reading files
//
// A [Loader] gathers manifests and RabbitMQ definitions exports into an [Inventory].
//
// # The whole estate
//
// [Merge] joins an inventory into an [Estate]: each message with its publishers and subscribers, each entity
// with its role, and a [Finding] for each fault in the wiring. [Estate.Filter] picks a part of it, and
// [Estate.Silence] drops the findings that are intended. Package render prints it.
//
// # Differences
//
// [Drift] compares manifests with a broker, and [Compare] with their older versions.
// [Broker.PoliciesOn] tells which policies reach a queue.
//
// # Changing a broker
//
// [PlanRollout] tells what to declare and what is left over, and [Prunable] which left-overs may go.
package topology
