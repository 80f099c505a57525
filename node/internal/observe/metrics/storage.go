package metrics

func (c collector) disk(out sink) {
	use := c.Disk()
	if use == nil {
		return
	}
	out.gauge("disk_used_bytes", "Size of the files in the data folder.", float64(use.FolderBytes))
	out.gauge("disk_free_bytes", "Space that is left on the data folder's file system.", float64(use.FreeBytes))
	out.gauge("disk_size_bytes", "Size of that file system.", float64(use.TotalBytes))
}

func (c collector) backups(out sink) {
	if c.Backups == nil {
		return
	}
	status := c.Backups.Status()
	out.gauge("backup_age_seconds", "Age of this node's last good scheduled backup; with none, the node's uptime.",
		status.Age.Seconds())
	out.gauge("backup_interval_seconds", "The value of --backup-every.", status.Every.Seconds())
	out.gauge("backup_size_bytes", "Size of the last good scheduled backup.", float64(status.Bytes))
	out.counter("backup_failures_total", "Scheduled backups that have failed.", float64(status.Failures))
}

func (c collector) imports(out sink) {
	active := c.Replica.Summary().Import
	var idle int64
	if active != nil {
		idle = active.IdleSeconds
	}
	out.gauge("import_in_progress", "Whether an import keeps other writes and backups out.", one(active != nil))
	out.gauge("import_idle_seconds", "Time since that import's last step; zero with none.", float64(idle))
}
