package rig

import "time"

// Finish is Call for a tool that may go on as a job. It returns the last result.
func (c Client) Finish(tool string, arguments Args) JSON {
	c.t.Helper()
	result := c.Call(tool, arguments)
	for result.Has("job_id") {
		job := c.Call("job_status", Args{"id": result.Str("job_id")})
		switch job.Str("status") {
		case "queued", "running":
			time.Sleep(100 * time.Millisecond)
		case "completed":
			result = job.Get("result")
		default:
			c.t.Fatalf("the job of %s ended badly: %s", tool, job)
		}
	}
	return result
}
