package files

import (
	"os"

	"github.com/pelletier/go-toml/v2"
)

// PointCodex puts the model gateway's address in the settings of a private home, since Codex reads it from no variable.
func PointCodex(privateHome, baseURL string) error {
	const name = ".codex/config.toml"
	home, err := os.OpenRoot(privateHome)
	if err != nil {
		return err
	}
	defer home.Close()
	return rewrite(home, name, func(old []byte) ([]byte, error) {
		settings, _ := decode(name, old) // Codex could not read them either
		settings["openai_base_url"] = baseURL
		return toml.Marshal(settings)
	})
}
