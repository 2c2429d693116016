package tuning

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
)

// treeWith returns the files of a plain host, and more. Each is NAME or NAME=CONTENT, and a folder's name ends in a slash.
func treeWith(files ...string) fstest.MapFS {
	tree := fstest.MapFS{}
	for _, file := range append([]string{"dev/null", "sys/class/net/eth0", "sys/bus/pci/devices/0000:00:03.0/class=0x020000\n"}, files...) {
		name, content, _ := strings.Cut(file, "=")
		if folder, isFolder := strings.CutSuffix(name, "/"); isFolder {
			tree[folder] = &fstest.MapFile{Mode: fs.ModeDir}
		} else {
			tree[name] = &fstest.MapFile{Data: []byte(content)}
		}
	}
	return tree
}

func TestWhichHostsArePlain(t *testing.T) {
	const pci, render = "sys/bus/pci/devices/0000:3b:00.0/", "sys/class/drm/renderD128/device/uevent="
	for _, test := range []struct {
		host  string
		files []string
		want  bool
	}{
		{"Ethernet", nil, true},
		{"RDMA's drivers and no adapter", []string{"sys/class/infiniband/", "sys/class/infiniband_verbs/", "sys/class/accel/"}, true},
		{"a server's console", []string{"dev/dri/card0", pci + "class=0x030000\n", pci + "vendor=0x1a03\n"}, true},
		{"a laptop", []string{"dev/dri/renderD128", render + "PCI_ID=8086:9A49\nPCI_SLOT_NAME=0000:00:02.0\n"}, true},

		{"InfiniBand", []string{"sys/class/infiniband/mlx5_0", "dev/infiniband/uverbs0"}, false},
		{"InfiniBand with no driver", []string{pci + "class=0x020700\n"}, false},
		{"EFA, from a container that lacks the device", []string{"sys/class/infiniband/rdmap16s27"}, false},
		{"EFA, from a sandbox that has only the device", []string{"dev/infiniband/uverbs0"}, false},
		{"Slingshot", []string{"dev/cxi0"}, false},
		{"Slingshot's class", []string{"sys/class/cxi/cxi0"}, false},
		{"Omni-Path", []string{"dev/hfi1_0"}, false},
		{"NVIDIA", []string{"dev/nvidiactl", "dev/nvidia0"}, false},
		{"NVIDIA before its driver is loaded", []string{pci + "class=0x030000\n", pci + "vendor=0x10de\n"}, false},
		{"AMD", []string{"dev/kfd"}, false},
		{"Intel's card", []string{"dev/dri/renderD128", render + "PCI_ID=8086:0BD5\nPCI_SLOT_NAME=0000:3b:00.0\n"}, false},
		{"an unknown GPU", []string{"dev/dri/renderD128"}, false},
		{"WSL", []string{"dev/dxg"}, false},
		{"Gaudi", []string{"dev/accel/accel0"}, false},
		{"xpmem", []string{"dev/xpmem"}, false},
		{"knem", []string{"dev/knem"}, false},
	} {
		if got := IsPlain(treeWith(test.files...)); got != test.want {
			t.Errorf("%s: plain is %v", test.host, got)
		}
	}
}

func TestAHostThatShowsNothingIsNotPlain(t *testing.T) {
	for _, hidden := range []string{"dev/null", "sys/class/net/eth0"} {
		tree := treeWith()
		delete(tree, hidden)
		if IsPlain(tree) {
			t.Errorf("it is plain without %s", hidden)
		}
	}
}
