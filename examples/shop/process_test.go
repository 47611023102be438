package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/examples/internal/connect"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// workerEnv names the environment variable that makes the test binary a worker. It holds the server's URL.
const workerEnv = "AUTOMAP_SHOP_WORKER"

// workAsChild delivers each event by printing its order, and takes a line of input for the receiver's answer.
func workAsChild(url string) error {
	answers := make(chan struct{})
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			answers <- struct{}{}
		}
		log.Fatal("the test that started this worker has ended")
	}()
	store, disconnect, err := connect.Backend(context.Background(), url)
	if err != nil {
		return err
	}
	defer disconnect()
	market, err := NewMarket(store)
	if err != nil {
		return err
	}
	return market.Deliver(context.Background(), "acme", func(entry automap.Entry[Event]) error {
		fmt.Println(entry.Value.Order)
		<-answers
		return nil
	})
}

func TestAWorkerProcessThatGetsSIGKILLDeliversEveryEvent(t *testing.T) {
	bed := testbed.GoRedis.New(t)
	share := testbed.Scale(2, 20)
	plan, events := killPlan(t, share)
	market := newMarket(t, bed.Backend)
	orders := sell(t, market, events)
	// The server learns the script here, so that each acknowledgement is one request.
	must.Get(must.Get(market.outbox("acme"))(t).TrimThrough(t.Context(), "0-1"))(t)

	var delivered []string
	for len(plan) > 0 {
		proxy := redistest.StartProxy(t, bed.Addr)
		worker := exec.CommandContext(patiently(t), must.Get(os.Executable())(t))
		worker.Env, worker.Stderr = append(os.Environ(), workerEnv+"=redis://"+proxy.Addr), os.Stderr
		answers, offers := must.Get(worker.StdinPipe())(t), bufio.NewScanner(must.Get(worker.StdoutPipe())(t))
		require.NoError(t, worker.Start())
		kill := func(redistest.Request) { _ = worker.Process.Kill() }

		for at := never; at == never; {
			require.True(t, offers.Scan(), "the worker has ended by itself")
			at, plan = plan[0], plan[1:]
			if at != beforeDelivery {
				delivered = append(delivered, offers.Text())
			}
			ack := redistest.Containing("xtrim")
			switch at {
			case beforeDelivery, afterDelivery:
				kill(redistest.Request{})
				continue
			case ackUnapplied:
				proxy.Inject(ack, redistest.Fault{Action: redistest.Refuse, Before: kill})
			case ackApplied:
				proxy.Inject(ack, redistest.Fault{Action: redistest.DropReply, After: kill})
			}
			must.Get(fmt.Fprintln(answers))(t)
		}
		require.EqualError(t, worker.Wait(), "signal: killed")
		proxy.Stop()
	}
	checkDeliveries(t, market, share, orders, delivered)
}
