// Times calls to an extension with Go's HTTP/2 client, which is what Cluster API calls with.
//
// Each line of input is a job, and is answered by a line with the nanoseconds of each call.
package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	// Only made-up requests are sent, to throwaway certificates on loopback.
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}}
	for jobs := json.NewDecoder(os.Stdin); jobs.More(); {
		var job struct {
			URL    string
			Bodies []string
		}
		must(jobs.Decode(&job))
		times := []time.Duration{}
		for _, body := range job.Bodies {
			request, started := bytes.NewReader([]byte(body)), time.Now()
			response, err := client.Post(job.URL, "application/json", request)
			must(err)
			answer, err := io.ReadAll(response.Body)
			times = append(times, time.Since(started))
			must(err)
			must(response.Body.Close())
			if !bytes.Contains(answer, []byte(`"status":"Success"`)) || !bytes.Contains(answer, []byte(`"patch":`)) {
				log.Fatalf("no patches: %.300s", answer)
			}
		}
		must(json.NewEncoder(os.Stdout).Encode(times))
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
