package rig

// Finish is Call for a tool that may leave the rest of its work to a job. It returns the last result.
func (c Client) Finish(tool string, arguments Args) JSON {
	c.t.Helper()
	return Follow(c.t, tool, arguments, c.Call)
}

// Follow is Finish for a caller that makes the calls itself.
func Follow(t T, tool string, arguments Args, call func(string, Args) JSON) JSON {
	t.Helper()
	result := call(tool, arguments)
	for result.Has("job_id") {
		job := call("job_status", Args{"id": result.Str("job_id"), "wait": true})
		switch job.Str("status") {
		case "queued", "running":
		case "completed":
			result = job.Get("result")
		default:
			t.Fatalf("the job of %s ended badly: %s", tool, job)
		}
	}
	return result
}
