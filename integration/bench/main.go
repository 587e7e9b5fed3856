// Command bench measures Warren beside hand-tuned amqp091-go and Watermill, on one broker, and prints Markdown tables.
//
//	make bench
//	make bench ARGS='-work drain,both -sizes 256 -runs 9'
package main

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"time"
)

type contender struct {
	name    string
	prepare func(url string)
	open    func(url string) client
}

var contenders = []contender{
	{"warren", prepareWarren, openWarren},
	{"bare", prepareBare, openBare},
	{"watermill-tuned", prepareBare, openTunedWatermill},
	{"watermill", prepareBare, openWatermill},
	{"ceiling", prepareBare, openCeiling},
}

// selection is a flag that lists names; empty selects all.
type selection string

func (s selection) has(name string) bool {
	return s == "" || slices.Contains(strings.Split(string(s), ","), name)
}

func main() {
	var work, clients selection
	flag.StringVar((*string)(&work), "work", "", "workloads: drain, publish64, batch, both, publish1, latency, "+probeNames()+" (default all)")
	flag.StringVar((*string)(&clients), "clients", "", "clients: warren, bare, watermill-tuned, watermill, ceiling (default all)")
	sizes := flag.String("sizes", "256,4096,262144", "body sizes in bytes")
	runs := flag.Int("runs", 7, "runs behind each median")
	span := flag.Duration("span", 600*time.Millisecond, "how long a run lasts, roughly")
	busy := flag.Int("busy", 0, "goroutines that keep the process's CPUs busy throughout")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	flag.BoolFunc("stdjson", "let the peers read with encoding/json, not Warren's decoder", func(string) error {
		unmarshal = json.Unmarshal
		return nil
	})
	flag.Parse()
	if drainInChild() {
		return
	}
	for range *busy {
		go spin()
	}
	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	for size := range strings.SplitSeq(*sizes, ",") {
		t := trial{size: must(strconv.Atoi(size)), span: *span}
		t.order = orderOf(t.size)
		for _, w := range workloads {
			chosen := slices.DeleteFunc(slices.Clone(contenders), func(c contender) bool {
				return !clients.has(c.name) || c.name == "ceiling" && w.name != "drain"
			})
			// A thousand large bodies a second would measure a backlog, not latency.
			if work.has(w.name) && (w.name != "latency" || t.size <= 4096) {
				report(fmt.Sprintf("%s, %d-byte bodies", w.title, t.size), chosen, interleave(len(chosen), *runs, func(i int) sample {
					return inVhost(func(url string) sample {
						t.url, t.open = url, chosen[i].open
						chosen[i].prepare(url)
						return w.run(t)
					})
				}))
			}
		}
	}
	for _, p := range probes {
		if work.has(p.name) {
			fmt.Printf("\n%s: %s\n", p.name, p.run(*runs))
		}
	}
}

// spin stands for the rest of a loaded service.
func spin() {
	for text := []byte("busy"); ; {
		sum := sha256.Sum256(text)
		copy(text, sum[:])
	}
}

// interleave takes turns, each round starting with another, and takes ratios within a round, so that drift in the machine's speed favours none.
func interleave(count, runs int, run func(i int) sample) []sample {
	samples := make([][]sample, count)
	for round := range runs {
		for turn := range count {
			i := (round + turn) % count
			samples[i] = append(samples[i], run(i))
		}
		for i := range count {
			first, s := samples[0][round], &samples[i][round]
			s.rateRatio, s.cpuRatio = first.rate/s.rate, first.cpuMicros/s.cpuMicros
		}
	}
	results := make([]sample, count)
	for i := range results {
		results[i] = medians(samples[i])
	}
	return results
}

func report(title string, clients []contender, results []sample) {
	fmt.Printf("\n%s\n\n| client | a second | rate ratio | CPU µs | CPU ratio | allocations | p50 | p99 |\n|---|--:|--:|--:|--:|--:|--:|--:|\n", title)
	for i, r := range results {
		latencies := " | "
		if r.p50 > 0 {
			latencies = fmt.Sprintf("%s | %s", r.p50.Round(time.Microsecond), r.p99.Round(time.Microsecond))
		}
		fmt.Printf("| %s | %.0f | %.2f | %.1f | %.2f | %.0f | %s |\n",
			clients[i].name, r.rate, r.rateRatio, r.cpuMicros, r.cpuRatio, r.allocations, latencies)
	}
}
