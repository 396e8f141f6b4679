package probe

import (
	"bufio"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"time"
)

const patience = 30 * time.Second

// The gateway's first inspected request is its slowest, and has taken over 30 seconds on an emulated processor.
const answerTime = 2 * time.Minute

// send writes Text to an address, given as "network address".
func send(s step) error {
	network, address, _ := strings.Cut(s.Path, " ")
	conn, err := net.DialTimeout(network, address, patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, s.Text)
	return err
}

// exchange sends requests, byte for byte, on one connection to the proxy, and gives the answers. $NAME is a variable.
func exchange(s step) (string, error) {
	proxy, err := url.Parse(os.Getenv("HTTPS_PROXY"))
	if err != nil || proxy.Host == "" {
		log.Fatal("HTTPS_PROXY names no proxy")
	}
	conn, err := net.DialTimeout("tcp", proxy.Host, patience)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(answerTime))

	if s.Tunnel != "" {
		answer, err := ask(conn, withLogin("CONNECT "+s.Tunnel+" HTTP/1.1\r\nHost: "+s.Tunnel+"\r\n\r\n", proxy))
		if err != nil {
			return "", err
		}
		if answer.StatusCode != http.StatusOK {
			return "", errors.New(answer.Status)
		}
	}
	if s.SNI != "" {
		// A careless client: what is tested is what the gateway lets through.
		conn = tls.Client(conn, &tls.Config{ServerName: s.SNI, InsecureSkipVerify: true})
	}
	var answers strings.Builder
	for _, request := range s.Requests {
		if s.Tunnel == "" {
			request = withLogin(request, proxy)
		}
		answer, err := ask(conn, os.ExpandEnv(request))
		if err != nil {
			return answers.String(), err
		}
		text, _ := httputil.DumpResponse(answer, true)
		answers.Write(text)
	}
	return answers.String(), nil
}

func ask(conn net.Conn, request string) (*http.Response, error) {
	if _, err := io.WriteString(conn, request); err != nil {
		return nil, err
	}
	return http.ReadResponse(bufio.NewReader(conn), nil)
}

func withLogin(request string, proxy *url.URL) string {
	if proxy.User == nil {
		return request
	}
	password, _ := proxy.User.Password()
	login := base64.StdEncoding.EncodeToString([]byte(proxy.User.Username() + ":" + password))
	return strings.Replace(request, "\r\n", "\r\nProxy-Authorization: Basic "+login+"\r\n", 1)
}
