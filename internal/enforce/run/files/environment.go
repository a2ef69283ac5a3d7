package files

import (
	"net/url"
	"slices"
	"strings"
)

// settingNames are the variables that pass. Each is listed by name, since most tools also have
// one for a token under the same prefix. Those that point at the user's own configuration, such
// as XDG_CONFIG_HOME and CODEX_HOME, are left out, so that programs use the private home.
const settingNames = `
	HOME USER LOGNAME SHELL PATH MANPATH INFOPATH TZ LANG LANGUAGE CI SOURCE_DATE_EPOCH
	LC_ALL LC_ADDRESS LC_COLLATE LC_CTYPE LC_IDENTIFICATION LC_MEASUREMENT LC_MESSAGES LC_MONETARY
	LC_NAME LC_NUMERIC LC_PAPER LC_TELEPHONE LC_TIME LOCALE_ARCHIVE
	TERM TERMINFO TERMINFO_DIRS TERM_PROGRAM TERM_PROGRAM_VERSION VTE_VERSION COLORTERM COLORFGBG COLUMNS LINES
	NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE LS_COLORS EDITOR VISUAL PAGER LESS
	GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL EMAIL GIT_EDITOR GIT_PAGER GIT_TERMINAL_PROMPT
	SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT
	CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH
	GOROOT GOPATH GOBIN GOCACHE GOMODCACHE GOFLAGS GOOS GOARCH GOAMD64 GOTOOLCHAIN GOWORK GOEXPERIMENT GOMAXPROCS GO111MODULE
	GOPROXY GONOPROXY GOPRIVATE GOSUMDB GONOSUMDB GOINSECURE CGO_ENABLED CGO_CFLAGS CGO_LDFLAGS
	CARGO_HOME CARGO_TARGET_DIR RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS RUST_BACKTRACE
	NODE_ENV NODE_PATH NODE_OPTIONS NVM_DIR NVM_BIN VOLTA_HOME PNPM_HOME BUN_INSTALL DENO_DIR
	NPM_CONFIG_REGISTRY NPM_CONFIG_PREFIX NPM_CONFIG_CACHE npm_config_registry npm_config_prefix npm_config_cache
	PYTHONPATH PYTHONHOME PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONUTF8 VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV
	PYENV_ROOT PYENV_VERSION PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_CACHE_DIR UV_INDEX_URL UV_DEFAULT_INDEX UV_CACHE_DIR UV_PYTHON
	JAVA_HOME MAVEN_HOME GRADLE_HOME GRADLE_USER_HOME ANDROID_HOME SDKMAN_DIR DOTNET_ROOT
	GEM_HOME GEM_PATH RBENV_ROOT RBENV_VERSION ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR
	ANTHROPIC_MODEL GEMINI_MODEL DO_NOT_TRACK DISABLE_TELEMETRY`

func allowedVariables(host, pass []string) []string {
	settings := strings.Fields(settingNames)
	// Gemini CLI's own sandbox cannot start inside, and this variable overrides its settings.
	values := map[string]string{"GEMINI_SANDBOX": "false"}
	for _, entry := range slices.Backward(host) { // getenv finds the first of two
		name, value, _ := strings.Cut(entry, "=")
		if slices.Contains(pass, name) || slices.Contains(settings, name) && !hasLogin(value) {
			values[name] = value
		}
	}
	for _, item := range pass {
		if name, value, given := strings.Cut(item, "="); given && name != "" {
			values[name] = value
		}
	}
	env := make([]string, 0, len(values))
	for name, value := range values {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return env
}

// hasLogin reports whether a value has a URL with a user, a password or a query, as that of a private registry may.
func hasLogin(value string) bool {
	urls := strings.FieldsFunc(value, func(r rune) bool { return r == ' ' || r == ',' || r == '|' })
	return strings.Contains(value, "://") && slices.ContainsFunc(urls, func(text string) bool {
		u, err := url.Parse(text)
		return err != nil || strings.Contains(text, "@") || u.RawQuery != ""
	})
}
