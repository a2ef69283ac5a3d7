package transport

import "net/http"

// A BackupBackend serves backups.
type BackupBackend interface{}

func registerBackup(mux *http.ServeMux, backend BackupBackend) {}
