package llmcmd

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/gateway"
	"github.com/cain42/cain/internal/enforce/llm"
	"github.com/cain42/cain/internal/enforce/llm/price"
	"github.com/cain42/cain/internal/enforce/llm/provider"
)

type options struct {
	config   llm.Config
	listener gateway.Options
	flags    Flags
}

// Flags are those that 'cainctl llm' shares with 'cainctl run'.
type Flags struct {
	upstreams  []string
	pricesPath string
}

// AddFlags defines --upstream and --prices.
func (f *Flags) AddFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.upstreams, "upstream", nil, "`PROVIDER=URL`, where URL is the part before /v1; a new name is served as OpenAI is; repeatable")
	flags.StringVar(&f.pricesPath, "prices", "", "a YAML `FILE` of prices that add to the built-in ones, or replace them")
}

func (o *options) parse() error {
	c := &o.config
	if o.listener.Credentials = c.Mission == ""; c.Mission != "" {
		if err := app.CheckName("mission", c.Mission); err != nil {
			return err
		}
	}
	switch err := o.listener.Check(); {
	case errors.Is(err, gateway.ErrNotLoopback):
		return app.Usagef("%w", err).WithHint("use 127.0.0.1:PORT, or leave out --mission so that each caller brings a credential")
	case err != nil:
		return app.Usagef("%w", err)
	case c.Lease < time.Second || c.Lease > api.MaxLeaseMS*time.Millisecond:
		return app.Usagef("--lease must be between 1s and 24h")
	case c.Wait < time.Second:
		return app.Usagef("--wait must be at least 1s, so that a call can wait for the one before it to settle")
	}
	return o.flags.apply(c)
}

func (f *Flags) apply(c *llm.Config) (err error) {
	if f.pricesPath != "" {
		if c.Prices, err = price.Load(f.pricesPath); err != nil {
			return app.Usagef("%w", err)
		}
	}
	return f.parseUpstreams(c)
}

// parseUpstreams never quotes a URL or a key, since either may be secret.
func (f *Flags) parseUpstreams(c *llm.Config) (err error) {
	addresses := map[string]string{}
	for _, flag := range f.upstreams {
		name, address, ok := strings.Cut(flag, "=")
		if name = strings.ToLower(strings.TrimSpace(name)); !ok || !provider.ValidName(name) {
			return app.Usagef("--upstream is not of the form PROVIDER=URL").WithHint("write it as openai=http://127.0.0.1:8000")
		}
		if _, repeated := addresses[name]; repeated {
			return app.Usagef("--upstream gives %s twice", name)
		}
		addresses[name] = strings.TrimSpace(address)
	}
	_, ownOpenAI := addresses[provider.OpenAI]
	for name, known := range llm.Providers() {
		if _, given := addresses[name]; !given {
			addresses[name] = known.URL
		}
	}
	c.Upstreams = map[string]llm.Upstream{}
	for name, address := range addresses {
		if c.Upstreams[name], err = parseUpstream(name, address); err != nil {
			return err
		}
	}
	if openAI := c.Upstreams[provider.OpenAI]; !ownOpenAI && openAI.Key == "" {
		openAI.ChatGPT, err = url.Parse(llm.ChatGPTURL)
		c.Upstreams[provider.OpenAI] = openAI
	}
	return err
}

func parseUpstream(name, address string) (llm.Upstream, error) {
	key := strings.TrimSpace(os.Getenv(llm.KeyVariable(name)))
	if name == provider.Gemini {
		key = cmp.Or(key, strings.TrimSpace(os.Getenv("GOOGLE_API_KEY")))
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return llm.Upstream{}, app.Usagef("--upstream for %s is not an http or https URL", name).WithHint("write it as %s=http://127.0.0.1:8000", name)
	case u.User != nil:
		return llm.Upstream{}, app.Usagef("--upstream for %s contains a user name", name).WithHint("put the key in %s", llm.KeyVariable(name))
	case strings.HasSuffix(strings.TrimRight(u.Path, "/"), "/v1"), strings.HasSuffix(strings.TrimRight(u.Path, "/"), "/v1beta"):
		return llm.Upstream{}, app.Usagef("--upstream for %s ends in the API's version, which each call adds", name).WithHint("give only the part before /v1")
	case strings.HasPrefix(key, client.CredentialPrefix):
		return llm.Upstream{}, app.Usagef("%s holds a CAIN credential, which is for the gateway's callers", llm.KeyVariable(name)).WithHint("set it to the provider's key, or unset it")
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return llm.Upstream{}, app.Usagef("%s has a space or a character that no API key has", llm.KeyVariable(name))
	case key != "" && u.Scheme == "http" && !gateway.IsLoopback(u.Hostname()):
		return llm.Upstream{}, app.Usagef("%s would cross the network in the clear", llm.KeyVariable(name)).WithHint("give --upstream an https URL")
	}
	return llm.Upstream{URL: u, Key: key}, nil
}
