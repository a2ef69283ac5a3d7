package mcpcmd

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"unicode"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/enforce/mcp"
)

const (
	authorizationVariable = "CAIN_MCP_AUTHORIZATION"

	headerHint     = "write --header X-Api-Key=env:VARIABLE, or --header X-Api-Key=file:PATH"
	nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	maxHeaderBytes = 16 << 10
)

// readHeaders returns the headers to send upstream. Its errors quote nothing but a
// header's name, since a secret may have been typed in place of its source.
func readHeaders(flags []string) (http.Header, error) {
	header := http.Header{}
	if credential := strings.TrimSpace(os.Getenv(authorizationVariable)); strings.ContainsFunc(credential, unicode.IsControl) {
		return nil, app.Usagef("%s must be one line, such as 'Bearer TOKEN'", authorizationVariable)
	} else if credential != "" {
		header.Set("Authorization", credential)
	}
	for _, flag := range flags {
		name, source, _ := strings.Cut(flag, "=")
		kind, where, _ := strings.Cut(source, ":")
		if name == "" || strings.Trim(name, nameCharacters) != "" || kind != "env" && kind != "file" {
			return nil, app.Usagef("--header takes a name and where its value is, never the value, which other users could see").WithHint(headerHint)
		}
		value, err := readValue(kind, where)
		switch name = http.CanonicalHeaderKey(name); {
		case mcp.IsReservedHeader(name):
			return nil, app.Usagef("--header cannot set %s, which belongs to the protocol", name)
		case header[name] != nil:
			return nil, app.Usagef("the header %s is given twice, by --header or %s", name, authorizationVariable)
		case err != nil:
			return nil, app.Usagef("--header %s: %w", name, err)
		}
		header.Set(name, value)
	}
	return header, nil
}

func readValue(kind, where string) (value string, err error) {
	empty := "its variable is empty or not set; give the variable's name, without a $"
	if kind == "env" {
		value = os.Getenv(where)
	} else if value, err = yamlfile.ReadText(where); err == nil {
		empty = "its file is empty"
	} else if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "", errors.New("its file cannot be read: " + failure.Err.Error())
	} else {
		return "", err
	}
	switch value = strings.TrimSpace(value); {
	case value == "":
		return "", errors.New(empty)
	case len(value) > maxHeaderBytes || strings.ContainsFunc(value, unicode.IsControl):
		return "", errors.New("its value must be one line of up to 16 KiB")
	}
	return value, nil
}
