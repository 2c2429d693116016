package pmi

import (
	"cmp"
	"context"
	"errors"

	"github.com/muster/muster/wire"
)

// Publish makes port, which is any text that says how to reach a service, known at once to every group of the job.
// Ports follow the rules for values, and cannot be empty. If the service has a port already, Publish fails with
// [ErrExists], except under Intel's Hydra, which replaces it.
func (c *Client) Publish(ctx context.Context, service, port string) error {
	err := cmp.Or(c.dialect.checkService(service), c.dialect.checkValue("port", port))
	if err == nil && port == "" {
		err = errors.New("the port is empty")
	}
	if err == nil {
		_, err = c.callServer(ctx, wire.Line(nil, "publish_name").Text("service", service).Text("port", port).End(), "publish_result")
	}
	if refusedFor(err, "key_already_present", "") { // Hydra 5 gives no reason.
		err = ErrExists
	}
	return wrap(err, "publish %.80q", service)
}

// Lookup returns the port of a service. It does not wait for one to be published, but fails with [ErrNotFound].
func (c *Client) Lookup(ctx context.Context, service string) (port string, err error) {
	r, err := c.askAboutService(ctx, "lookup_name", service, "lookup_result")
	if err == nil {
		port, err = c.dialect.freeText(r, "port")
	}
	return port, wrap(err, "look up %.80q", service)
}

// Unpublish withdraws a service. It fails with [ErrNotFound] if there is none.
func (c *Client) Unpublish(ctx context.Context, service string) error {
	_, err := c.askAboutService(ctx, "unpublish_name", service, "unpublish_result")
	return wrap(err, "unpublish %.80q", service)
}

func (c *Client) askAboutService(ctx context.Context, cmd, service, replyCmd string) (reply, error) {
	if err := c.dialect.checkService(service); err != nil {
		return reply{}, err
	}
	r, err := c.callServer(ctx, wire.Line(nil, cmd).Text("service", service).End(), replyCmd)
	if isMiss(err) {
		err = ErrNotFound
	}
	return r, err
}
