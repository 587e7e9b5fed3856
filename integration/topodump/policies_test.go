package topodump_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
	"github.com/warren/warren/internal/estates"
)

func TestAPolicyThatAQueueCannotTakeHidesNoOther(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	m := subscribing(t, "b", 5, "k")
	exits(t, 0, v.User, "apply", estates.Write(t, m))
	response, err := v.Management.PutPolicy(v.Name, "for-streams", rabbithole.Policy{Pattern: ".*", ApplyTo: "queues", Priority: 9, Definition: rabbithole.PolicyDefinition{"max-age": "1D"}})
	rig.Must(t, err)
	rig.Must(t, response.Body.Close())
	v.SetPolicy("trim", `\.error$`, rabbithole.PolicyDefinition{"max-length": 1, "overflow": "reject-publish-dlx"})

	// A quorum queue has no reject-publish-dlx, and drops its oldest instead.
	v.Publish("", "b/k.error", amqp.Publishing{MessageId: "oldest"})
	harness.EventuallyEqual(t, "whether the oldest is kept", false, func() bool {
		v.Publish("", "b/k.error", amqp.Publishing{})
		return v.Peek("b/k.error")[0].MessageId == "oldest"
	})
	rig.Expect(t, drift(t, v.User, m), []string{"policy policy trim"})
}

func TestAnOperatorPolicyIsSeenEverywhere(t *testing.T) {
	t.Parallel()
	v := harness.NewVhost(t)
	folder := estates.Write(t, subscribing(t, "b", 5, "k"))
	exits(t, 0, v.User, "apply", folder)
	response, err := v.Management.PutOperatorPolicy(v.Name, "five", rabbithole.OperatorPolicy{Pattern: `\.error$`, ApplyTo: "queues", Definition: rabbithole.PolicyDefinition{"delivery-limit": 5}})
	rig.Must(t, err)
	rig.Must(t, response.Body.Close())

	t.Run("failed", func(t *testing.T) {
		for _, user := range []harness.User{v.NewUser(harness.Permissions{Read: ".*"}), behind(t, v, forwarding(t, v, noStatistics))} {
			rig.Must(t, rig.Lacks(exits(t, 2, user, "failed", "show", "b/k.error").err, "policy five makes"))
		}
	})
	t.Run("diff", func(t *testing.T) {
		rig.Must(t, rig.Lacks(exits(t, 1, v.User, "diff", folder).out, "policy five"))
		for _, path := range []string{"", "/" + v.Name} {
			export := filepath.Join(t.TempDir(), "export.json")
			rig.Must(t, os.WriteFile(export, definitions(t, v, http.MethodGet, path, ""), 0o600))
			rig.Must(t, rig.Lacks(exits(t, 1, v.User, "diff", folder, "--against", export, "--vhost", v.Name).out, "policy five"))
		}
	})
}
