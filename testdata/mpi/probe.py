"""The tasks of probe.c that the README's table of libraries needs, for mpi4py. It prints the same lines."""
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD


def say(line):
    sys.stdout.write(f"{line}\n")


def hello():
    node = world.Split_type(MPI.COMM_TYPE_SHARED)
    say(f"rank {world.rank} of {world.size}: sum {world.allreduce(world.rank)}, {node.size} on its node")
    node.Free()


def fail(code):
    world.Barrier()
    if world.rank == world.size - 1:
        world.Abort(int(code))
    world.Barrier()


def attributes():
    say(f"rank {world.rank}: appnum {world.Get_attr(MPI.APPNUM)}, universe {world.Get_attr(MPI.UNIVERSE_SIZE)}")


def names():
    for change in MPI.Publish_name, MPI.Unpublish_name:
        if world.rank == 0:
            change("ocean", "harbour")
        world.Barrier()
        if world.rank == 1:
            try:
                say(MPI.Lookup_name("ocean"))
            except MPI.Exception:
                say("not found")
        world.Barrier()


def meet(role, others):
    say(f"{role} {world.rank} of {world.size} met {others.allreduce(1)}")
    others.Disconnect()


def spawn():
    meet("parent", world.Spawn(sys.executable, [__file__, "child"], 2))


def child():
    meet("child", MPI.Comm.Get_parent())


def connect():
    half = world.Split(world.rank == 0)
    port = world.bcast(MPI.Open_port() if world.rank == 0 else None)
    if world.rank == 0:
        meet("server", half.Accept(port))
    else:
        meet("client", half.Connect(port))
    half.Free()


task, *arguments = sys.argv[1:] or ["hello"]
globals()[task](*arguments)
