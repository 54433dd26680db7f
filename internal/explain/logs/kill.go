package logs

// These are what kills a process for the host's memory. A report with no By has only the signal.
const (
	Linux      = "the kernel"
	Cgroup     = "its control group"
	Slurm      = "Slurm"
	Kubernetes = "its container's runtime"
	Ray        = "Ray"
)

// killPhrases read that a process was killed. The kernel's wording is that of mm/oom_kill.c.
var killPhrases = []phrase{
	aside(Killed, Host, Cgroup, `Memory cgroup out of memory`),
	on(`Killed process \d+ [^:]{0,60}? total-vm:\d+kB, anon-rss:NUMBER kB, file-rss:NUMBER kB `+
		`(?:, shmem-rss:NUMBER kB)?`,
		func(w *writer, m []string) {
			r := newReport(Killed, Host)
			r.By, r.Figures[Used] = Linux, size(m[0]+"K")+size(m[1]+"K")+size(m[2]+"K")
			w.log.add(r)
		}),
	aside(Killed, Host, Linux, `Out of memory: Kill process`),
	aside(Killed, Host, Slurm, `Detected \d+ oom[_-]kill event`),
	aside(Killed, Host, Slurm, `Exceeded (?:job|step) memory limit`),
	aside(Killed, Host, Ray, `killed due to (?:the node running low on memory|memory pressure)`),
	on(`OOMKilled ("?[:=] [Ff]alse)?`, func(w *writer, m []string) {
		if m[0] == "" { // docker inspect prints the field either way
			r := newReport(Killed, Host)
			r.By = Kubernetes
			w.log.add(r)
		}
	}),
	aside(Killed, Host, "", `killed by signal: Killed`),
	aside(Killed, Host, "", `Signal 9 \(SIGKILL\) received`),
	aside(Killed, Host, "", `exit code 137`),
	// A shell prints the word alone, or in a script after the line's number and the process's.
	aside(Killed, Host, "", `Killed$`),
	aside(Killed, Host, "", `: line \d+: \d+ Killed`).marked("Killed"),
}
