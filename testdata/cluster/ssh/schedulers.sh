# Debian has neither PBS nor LSF, so their files and variables are made by hand, and blaunch is a stand-in.
gpus=(sh -c 'echo $(hostname) ${CUDA_VISIBLE_DEVICES-all}')

# LSF sets each host's own variables.
mkdir bin
cat >bin/blaunch <<'END'
#!/bin/sh
exec ssh "$1" CUDA_VISIBLE_DEVICES=${1#node} CUDA_VISIBLE_DEVICES_ORIG=1${1#node} "$2"
END
chmod +x bin/blaunch
lsf=(env LSF_BINDIR="$PWD/bin" LSB_MCPU_HOSTS='node1 2 node2 1' CUDA_VISIBLE_DEVICES=6,7 CUDA_VISIBLE_DEVICES_ORIG=6,7)
exits 0 "${lsf[@]}" mpiexec sh -c 'echo $PMI_RANK $(hostname) $CUDA_VISIBLE_DEVICES $CUDA_VISIBLE_DEVICES_ORIG'
prints '0 node1 1 11' '1 node1 1 11' '2 node2 2 12'

# Where nothing names a host's GPUs, its ranks get the list that mpiexec has, and not every GPU.
exits 0 "${lsf[@]}" mpiexec -launcher ssh -gpus-per-proc 1 "${gpus[@]}"
prints 'node1 6' 'node1 7' 'node2 6'
printf '%s\n' node1 node2 node3 >nodes
exits 0 env PBS_NODEFILE=nodes PBS_GPUFILE=unwritten ROCR_VISIBLE_DEVICES=2,3 mpiexec -n 1 sh -c 'echo $ROCR_VISIBLE_DEVICES ${CUDA_VISIBLE_DEVICES-all}'
prints '2,3 all'

# Torque lists the GPUs of all hosts in one file. It holds for a host list of the user's, in a tree, and over a login's files.
printf '%s\n' node1-gpu2 node1-gpu3 node1-gpu2 NODE2.example.org-gpu1 >granted
echo 'export CUDA_VISIBLE_DEVICES=9' >$home/.bashrc
torque=(env PBS_NODEFILE=nodes PBS_GPUFILE=granted CUDA_VISIBLE_DEVICES=2,3)
exits 0 "${torque[@]}" mpiexec -f nodes -fanout 1 "${gpus[@]}"
prints 'node1 2,3' 'node2 1' node3
exits 0 "${torque[@]}" mpiexec -genvnone -hosts node1:2,node2 -gpus-per-proc 1 "${gpus[@]}"
prints 'node1 2' 'node1 3' 'node2 1'
exits 0 "${torque[@]}" mpiexec -hosts node2 -genv CUDA_VISIBLE_DEVICES 5 "${gpus[@]}"
prints 'node2 5'
echo node1-gpux >granted
exits 2 "${torque[@]}" mpiexec true
says 'mpiexec: PBS_GPUFILE: granted: .*'
rm $home/.bashrc

# OpenPBS leaves a file on each host, with no newline at its end. Each host has its own /dev/shm.
aux=/dev/shm/aux
mkdir $aux
cp nodes $aux/7.head
ssh node1 "mkdir $aux; printf 'CUDA_DEVICE_ORDER=PCI_BUS_ID\nCUDA_VISIBLE_DEVICES=GPU-1a,GPU-1b' >$aux/7.head.env"
ssh node2 "mkdir $aux; : >$aux/7.head.env"
exits 0 env PBS_JOBID=7.head PBS_NODEFILE=$aux/7.head CUDA_VISIBLE_DEVICES=GPU-0a mpiexec -n 2 "${gpus[@]}"
prints 'node1 GPU-1a,GPU-1b' node2
