package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/kvs"
)

// The server is a real process, and its nodes are played here, over TLS.

const crowd = 5000

// BenchmarkJoinedRanks has 5,000 ranks dial in a crowd, each on its own connection, and pass a barrier.
func BenchmarkJoinedRanks(b *testing.B) {
	for _, size := range []int{crowd, 10} {
		b.Run(fmt.Sprintf("jobs-of-%d", size), func(b *testing.B) { measureCrowd(b, size, "", 100) })
	}
}

// BenchmarkFenceWithKeys has each of them put a key first. A copy of all keys for each connection would take a gigabyte.
func BenchmarkFenceWithKeys(b *testing.B) { measureCrowd(b, crowd, strings.Repeat("x", 20), 150) }

func measureCrowd(b *testing.B, jobSize int, value string, limit float64) {
	var peak float64
	for b.Loop() {
		server, dialer := serveTLS(b)
		nodes := make([]*playedNode, crowd)
		var group errgroup.Group
		group.SetLimit(2 * tcplink.MaxHandshakes)
		for i := range nodes {
			group.Go(func() (err error) {
				nodes[i], err = playNode(b, dialer, strconv.Itoa(i/jobSize), jobSize)
				return err
			})
		}
		server.must(group.Wait())
		for i, node := range nodes {
			fence := msg.Fence{}
			if value != "" {
				fence.Puts, fence.Version = []kvs.Pair{{Key: "card" + strconv.Itoa(i), Value: value}}, 1
			}
			server.must(node.report(fence))
		}
		for _, node := range nodes {
			group.Go(func() error { return node.await(msg.FenceDone{}) })
		}
		server.must(group.Wait())
		peak = max(peak, server.megabytes("VmHWM"))
		for _, node := range nodes {
			node.Socket.Close()
		}
	}
	b.ReportMetric(peak, "peak-MB")
	if peak > limit {
		b.Errorf("%d ranks took %.0f MB, more than %.0f", crowd, peak, limit)
	}
}

// BenchmarkJobsInARow runs 10,000 jobs, each under a new name, with a put and a fence.
func BenchmarkJobsInARow(b *testing.B) {
	const jobs, settled, noise = 10000, 1000, 2
	var early, late float64
	for b.Loop() {
		server, dialer := serveTLS(b)
		for i := 1; i <= jobs; i++ {
			node, err := playNode(b, dialer, strconv.Itoa(i), 1)
			server.must(err)
			server.must(node.finish())
			if i == settled {
				early = server.megabytes("VmRSS")
			}
		}
		late = server.megabytes("VmRSS")
		server.awaitStatus("0 jobs, 1 connection, 0 bytes")
	}
	b.ReportMetric(early, "MB-after-1000")
	b.ReportMetric(late, "MB-after-10000")
	if late > early+noise {
		b.Errorf("the server grew from %.1f MB to %.1f", early, late)
	}
}

func serveTLS(b *testing.B) (*process, tcplink.Dialer) {
	s := newScene(b)
	s.env = append(s.env, "MUSTER_SECRET_FILE=right")
	server := s.serve("")
	secret, err := trust.ReadSecret(filepath.Join(s.dir, "right"))
	s.must(err)
	return server, tcplink.Dialer{Address: server.address, Secret: secret, HostTimeout: spec.DefaultHostTimeout}
}

func (p *process) megabytes(field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	p.must(err)
	_, rest, _ := strings.Cut(string(status), field+":")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	p.must(err)
	return kibibytes * 1024 / 1e6
}

type playedNode struct {
	tcplink.Connection
	proc msg.Proc
}

// playNode joins with one rank, which starts and inits.
func playNode(b *testing.B, dialer tcplink.Dialer, name string, size int) (n *playedNode, err error) {
	n = new(playedNode)
	n.Connection, err = dialer.Dial(b.Context())
	if err != nil {
		return nil, err
	}
	request := job.JoinRequest{Size: size, First: job.AnyRank, Count: 1, Host: "host", Domain: n.Socket.LocalAddr().String()}
	if err := n.Write(resident.Join{Job: name, JoinRequest: request}); err != nil {
		return nil, err
	}
	if _, err := tcplink.Await[resident.Admitted](n.Link); err != nil {
		return nil, err
	}
	launch, err := tcplink.Await[msg.Launch](n.Link)
	if err != nil {
		return nil, err
	}
	n.proc = msg.Proc{Group: launch.Group, Rank: launch.Ranks[0]}
	return n, n.report(msg.Started{Proc: n.proc, PID: 1}, msg.Launched{Group: launch.Group}, msg.Inited{Proc: n.proc})
}

func (n *playedNode) report(reports ...msg.Report) error {
	for _, report := range reports {
		if err := n.Write(report); err != nil {
			return err
		}
	}
	return nil
}

// await reads orders until one of the same type as the example comes.
func (n *playedNode) await(example msg.Order) error {
	for {
		order, err := n.Read(residentTypes)
		if _, failed := order.(msg.Stop); failed {
			return fmt.Errorf("the job has failed: %v", order)
		} else if err != nil || reflect.TypeOf(order) == reflect.TypeOf(example) {
			return err
		}
	}
}

// finish sees a job of one rank to its end.
func (n *playedNode) finish() error {
	defer n.Socket.Close()
	return errors.Join(
		n.report(msg.Fence{Puts: []kvs.Pair{{Key: "card", Value: strings.Repeat("x", 1000)}}, Version: 1}),
		n.await(msg.FenceDone{}),
		n.report(msg.Finalized{Proc: n.proc}, msg.Exited{Proc: n.proc}),
		n.await(msg.Finish{}),
		n.report(msg.Done{}))
}
