// echo serve ADDRESS COUNT answers that many datagrams; echo ask ADDRESS times one round trip.
package main

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	buffer := make([]byte, 99)
	if os.Args[1] == "ask" {
		connection := must(net.Dial("udp", os.Args[2]))
		start := time.Now()
		must(connection.Write([]byte("ping")))
		reply := buffer[:must(connection.Read(buffer))]
		fmt.Println(string(reply), time.Since(start).Seconds(), connection.LocalAddr())
		return
	}
	listener := must(net.ListenPacket("udp", os.Args[2]))
	fmt.Println("ready")
	for left := must(strconv.Atoi(os.Args[3])); left > 0; left-- {
		size, sender, err := listener.ReadFrom(buffer)
		must(listener.WriteTo(buffer[:must(size, err)], sender))
	}
}
