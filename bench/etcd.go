package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

const (
	receiptBytes = 700
	batchSize    = 64
	budgetKey    = "budget"
)

var receipt = strings.Repeat(rand.Text(), receiptBytes)[:receiptBytes]

// An etcd is a cluster on its default settings, and a client of its leader alone,
// which is the fastest way to call it.
type etcd struct {
	*testbed
	*clientv3.Client
	leader int
}

// withEtcd runs measure on a new cluster. Like CAIN's, it has TLS on every
// connection, and syncs each write to a majority's disks.
func (b *bench) withEtcd(ctx context.Context, size int, measure func(etcd) error) error {
	s, err := b.newTestbed(size)
	if err != nil {
		return err
	}
	defer s.close()
	var members []string
	for _, node := range s.nodes {
		members = append(members, node.ID+"=https://"+node.Peer)
	}
	for _, node := range s.nodes {
		dir := filepath.Join(s.dir, node.ID)
		s.servers = append(s.servers, &server{log: filepath.Join(b.out, "etcd-"+node.ID+".log"), args: []string{b.program("etcd"),
			"--name", node.ID, "--data-dir", filepath.Join(dir, "etcd"), "--log-level", "error", "--initial-cluster", strings.Join(members, ","),
			"--listen-client-urls", "https://" + node.API, "--advertise-client-urls", "https://" + node.API,
			"--cert-file", filepath.Join(dir, "api.pem"), "--key-file", filepath.Join(dir, "api.key"),
			"--listen-peer-urls", "https://" + node.Peer, "--initial-advertise-peer-urls", "https://" + node.Peer, "--peer-auto-tls"}})
	}
	if err := s.start(); err != nil {
		return err
	}
	e := etcd{testbed: s}
	if e.Client, err = s.etcdClient(s.profile.Endpoints...); err != nil {
		return err
	}
	defer e.Close()
	if err := retry(ctx, func() error { return e.findLeader(ctx) }); err != nil {
		return err
	}
	e.SetEndpoints(s.profile.Endpoints[e.leader])
	if _, err := e.Put(ctx, budgetKey, "0"); err != nil {
		return err
	}
	return measure(e)
}

func (s *testbed) etcdClient(endpoints ...string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop(), TLS: &tls.Config{RootCAs: s.profile.Config(nil).RootCAs}})
}

func (e *etcd) findLeader(ctx context.Context) error {
	for i, endpoint := range e.profile.Endpoints {
		if status, err := e.Status(ctx, endpoint); err == nil && status.Leader == status.Header.MemberId {
			e.leader = i
			return nil
		}
	}
	return errors.New("etcd has no leader")
}

// spendNonces checks that count new nonces are unused, and writes each with a receipt.
func spendNonces(count int) (conditions []clientv3.Cmp, writes []clientv3.Op) {
	for range count {
		nonce := rand.Text()
		conditions = append(conditions, clientv3.Compare(clientv3.Version("nonce/"+nonce), "=", 0))
		writes = append(writes, clientv3.OpPut("nonce/"+nonce, ""), clientv3.OpPut("receipt/"+nonce, receipt))
	}
	return conditions, writes
}

func (e etcd) write(ctx context.Context, count int) error {
	conditions, writes := spendNonces(count)
	response, err := e.Txn(ctx).If(conditions...).Then(writes...).Commit()
	if err == nil && !response.Succeeded {
		return errors.New("etcd reports a new nonce as already used")
	}
	return err
}

func (e etcd) txn(ctx context.Context, _ int64) error { return e.write(ctx, 1) }

func (e etcd) batch(ctx context.Context, _ int64) error { return e.write(ctx, batchSize) }

// spend is txn with a charge to one budget, by read and compare-and-swap, without backoff.
func (e etcd) spend(ctx context.Context, _ int64) error {
	for {
		read, err := e.Get(ctx, budgetKey)
		if err != nil {
			return err
		}
		used, err := strconv.Atoi(string(read.Kvs[0].Value))
		if err != nil {
			return err
		}
		conditions, writes := spendNonces(1)
		conditions = append(conditions, clientv3.Compare(clientv3.ModRevision(budgetKey), "=", read.Kvs[0].ModRevision))
		writes = append(writes, clientv3.OpPut(budgetKey, strconv.Itoa(used+1)))
		if response, err := e.Txn(ctx).If(conditions...).Then(writes...).Commit(); err != nil || response.Succeeded {
			return err
		}
	}
}
