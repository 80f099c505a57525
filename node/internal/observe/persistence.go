package observe

// infoImport describes the import that keeps other writes out.
func (n *Node) infoImport(r *report) {
	active := n.Replica.Import()
	r.flag("import_in_progress", active != nil)
	if active != nil {
		r.text("import_name", active.Name)
		r.text("import_phase", active.Phase)
		r.int64("import_seconds", active.Seconds)
		r.int64("import_idle_seconds", active.IdleSeconds)
	}
}

func (n *Node) infoBackups(r *report) {
	if n.Backups == nil {
		return
	}
	status := n.Backups.Status()
	r.int64("backup_last_save_time", max(status.Taken.Unix(), 0))
	r.int64("backup_failures", status.Failures)
}
