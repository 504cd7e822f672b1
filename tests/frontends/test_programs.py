"""What any program sees under `rnicsim exec`, and how a run of programs ends."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import DEBUG, RELEASE, ROOT, Simulator, flow, table
from programs import compiled, execute, pair, python

LIBRARY = "lib/rnicsim/librnicsim_preload.so"
OPEN_DEVICE = """ibv_context* context = ibv_open_device(ibv_get_device_list(nullptr)[0]);
                 ibv_pd* pd = ibv_alloc_pd(context); ibv_cq* cq = ibv_create_cq(context, 8, nullptr, nullptr, 0);"""


def output_of(folder: Path, line: str, *settings: str) -> str:
    return execute(folder, line, settings=settings).output(0)


def test_sleeps_timeouts_and_alarms_take_simulated_time(tmp_path: Path) -> None:
    source = """
import select, signal, subprocess, threading, time
def took(action):
    start = time.monotonic()
    action()
    print(round(time.monotonic() - start, 3))
signal.signal(signal.SIGALRM, lambda *_: None)
took(lambda: time.sleep(86400))
took(lambda: select.select([], [], [], 500))
took(lambda: threading.Event().wait(400))
took(lambda: (signal.alarm(300), signal.pause()))
took(lambda: subprocess.run(["sleep", "200"], env={}))
threads = [threading.Thread(target=time.sleep, args=[100]) for _ in range(3)]
took(lambda: ([each.start() for each in threads], [each.join() for each in threads]))
took(lambda: sum(range(1_000_000)))
"""
    took = output_of(tmp_path, python(source), "exec.computation=free")
    assert list(map(float, took.split())) == [86400, 500, 400, 300, 200, 100, 0]


def test_rdtsc_counts_the_simulated_cores_cycles(tmp_path: Path) -> None:
    line = compiled(tmp_path, 'auto start = __rdtsc(); usleep(1000); printf("%llu", __rdtsc() - start);')
    assert int(output_of(tmp_path, line, "cpu.clock=2GHz")) == pytest.approx(2_000_000, abs=100)


def test_threads_that_spin_lock_or_wait_let_the_others_run(tmp_path: Path) -> None:
    line = compiled(tmp_path, """
        std::atomic<int> flag{0}; std::mutex mutex; std::condition_variable changed; std::barrier both{2};
        auto ms = [] { timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec * 1000 + t.tv_nsec / 1e6; };
        const double start = ms();
        auto report = [&] { printf("%.0f ", ms() - start); };
        std::thread other{[&] {
            usleep(10000); flag = 1;
            usleep(10000); flag = 2;
            { std::lock_guard held{mutex}; usleep(10000); }
            usleep(10000); { std::lock_guard held{mutex}; flag = 3; } changed.notify_one();
            usleep(10000); both.arrive_and_wait();
        }};
        while (flag < 1) {} report();
        while (flag < 2) { sched_yield(); } report();
        { std::unique_lock held{mutex}; report(); changed.wait(held, [&] { return flag == 3; }); report(); }
        both.arrive_and_wait(); report();
        other.join();""")
    assert output_of(tmp_path, line) == "10 20 30 40 50 "


@pytest.mark.parametrize("option", ["-O0", "-O2", "-mavx2"])
def test_loops_on_strings_and_floating_point_spin_in_simulated_time(tmp_path: Path, option: str) -> None:
    if option == "-mavx2" and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor has no AVX2")
    line = compiled(tmp_path, """
        static char text[64]; static volatile double number; static volatile size_t length = 40;
        const time_t start = time(nullptr);
        std::thread other{[] {
            sleep(1); strcpy(text, "a"); sleep(1); strcpy(text, "hello");
            sleep(1); memset(text, 'x', 40); sleep(1); number = 1.5;
        }};
        auto until = [&](auto done) { while (!done()) asm("" ::: "memory"); printf("%ld ", time(nullptr) - start); };
        until([] { return strlen(text) > 0; });
        until([] { return strcmp(text, "hello") == 0; });
        until([] { return memcmp(text, "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx", length) == 0; });
        until([] { return number == 1.5; });
        other.join();""", option)
    assert output_of(tmp_path, line) == "1 2 3 4 "


def test_computing_in_vector_registers_alone_is_not_taken_for_spinning(tmp_path: Path) -> None:
    line = compiled(tmp_path, 'double sum = 0; while (sum < 2e8) sum += 1; printf("%g", sum);', "-O1")
    assert output_of(tmp_path, line) == "2e+08"


def test_a_loop_that_cannot_be_followed_ends_the_run_with_its_reason(tmp_path: Path) -> None:
    line = compiled(tmp_path, "volatile unsigned long laps = 0; for (;;) laps = laps + 1;")
    done = execute(tmp_path, line, settings=("exec.longest_turn=300ms",), status=3)
    assert "host0: ./program has made no call for 300ms of real time" in done.stderr


def test_a_program_may_have_addresssanitizer(tmp_path: Path) -> None:
    line = compiled(tmp_path, 'usleep(10); puts("alive");', "-fsanitize=address")
    assert output_of(tmp_path, line) == "alive\n"
    leak = compiled(tmp_path, "std::thread{[] { (void)!strdup(\"lost\"); }}.join();", "-fsanitize=address")
    assert "5 byte(s) leaked in 1 allocation(s)" in execute(tmp_path, leak, status=1).stderr


def test_hosts_reach_each_other_by_name_and_by_address(tmp_path: Path) -> None:
    server = """
import socket
listener = socket.create_server(("", 7000))
for _ in range(2):
    connection, (address, _) = listener.accept()
    print(address, len(connection.makefile("rb").read()))
"""
    client = """
import socket
for host in ["host0", "127.1.0.1"]:
    with socket.create_connection((host, 7000)) as connection:
        connection.sendall(bytes(1_000_000))
print(socket.gethostname())
"""
    done = execute(tmp_path, python(server), "true", python(client))
    assert (done.output(0), done.output(2)) == ("127.1.0.3 1000000\n" * 2, "host2\n")


def test_a_single_command_has_a_host_of_its_own_with_loopback(tmp_path: Path) -> None:
    done = execute(tmp_path, "ib_write_bw -n 20 >/dev/null & sleep 1; ib_write_bw -n 20 localhost")
    assert list(done.results["hosts"]) == ["host0"]
    assert done.rows(0)[0][:2] == [65536, 20]


def test_randomness_comes_from_the_seed(tmp_path: Path) -> None:
    line = python("import os, random; print(random.random(), hash('a'), os.getpid(), id(os),"
                  "__import__('threading').get_native_id(),"
                  "open('/dev/urandom', 'rb').read(8))")
    first, again, other = (output_of(tmp_path, line, f"seed={seed}") for seed in [1, 1, 2])
    assert first == again != other


def test_output_reaches_the_terminal_and_the_files_whole(tmp_path: Path) -> None:
    done = execute(tmp_path, "seq 100000", "echo out; echo error >&2")
    numbers = "".join(f"{number}\n" for number in range(1, 100001))
    assert (done.output(0), done.output(1), (done.out / "host1.stderr").read_text()) == (numbers, "out\n", "error\n")
    assert done.stdout.startswith(
        f"==> host1: echo out; echo error >&2 <==\nout\n\n==> host0: seq 100000 <==\n{numbers}")
    assert done.stderr == "error\n"


def test_programs_run_beside_flows_and_in_their_scenarios_folder(run: Simulator, tmp_path: Path) -> None:
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/s.toml").write_text(flow(count=5) + table("program", host="host1", command="A='b c' ls *.toml"))
    done = run(tmp_path / "inner/s.toml")
    assert ((done.out / "host1.stdout").read_text(), done.flow()["messages"]) == ("s.toml\n", 5)


def test_a_crash_is_named_and_its_peer_is_not_left_waiting(tmp_path: Path) -> None:
    done = execute(tmp_path, "ib_write_bw", compiled(tmp_path, OPEN_DEVICE + "*(volatile int*)8 = 0;"), status=1)
    assert "host1: ./program was killed by signal 11 (Segmentation fault)" in done.stderr
    assert "host0: ib_write_bw was stopped, since another program had failed" in done.stderr
    assert done.results["programs"]["1"]["exit_status"] == 128 + 11


def test_an_exit_status_fails_the_run_unless_it_is_foreseen(tmp_path: Path) -> None:
    assert "exited with status 7, after: oh" in execute(tmp_path, "echo oh >&2; exit 7", status=1).stderr
    execute(tmp_path, "sh -c 'exit 7'", settings=("program.0.status=7",))
    assert "expected status 7" in execute(tmp_path, "true", settings=("program.0.status=7",), status=1).stderr


@pytest.mark.parametrize("prefix", ["", "env "], ids=["itself", "through another"])
def test_a_static_binary_is_refused(tmp_path: Path, prefix: str) -> None:
    static = compiled(tmp_path, "pause();", "-static")
    assert "is linked statically" in execute(tmp_path, prefix + static, status=1).stderr


@pytest.mark.parametrize("line, words", [
    ("no-such-tool -a", "no-such-tool: command not found"), ("./given.toml", "is not an executable file"),
    ("echo 'a", "quote"), (" ", "is empty"), ("A=1", "names no program")])
def test_a_bad_command_is_refused_before_anything_runs(tmp_path: Path, line: str, words: str) -> None:
    done = execute(tmp_path, "touch ran", line, scenario="seed = 2", status=2)
    assert "the command for host1" in done.stderr and words in done.stderr
    assert not (tmp_path / "ran").exists()


def test_a_deadlock_says_what_each_waits_for(tmp_path: Path) -> None:
    polls = compiled(tmp_path, OPEN_DEVICE + """
        std::thread{[] { static volatile int flag; while (flag == 0) {} }}.detach();
        ibv_wc done; while (ibv_poll_cq(cq, 1, &done) == 0) {}""")
    done = execute(tmp_path, "ib_write_bw", "ucmatose", polls, status=3)
    for line in ["host0: ib_write_bw waits for a connection on TCP port 18515",
                 "host1: ucmatose waits for an event of the connection manager",
                 "host2: ./program, thread 1 waits for a completion",
                 "host2: ./program, thread 2 waits for a write to the memory that it spins on"]:
        assert line in done.stderr
    assert "Waiting for client" in done.output(0)


def test_a_time_limit_stops_a_program_that_never_ends(tmp_path: Path) -> None:
    done = execute(tmp_path, "while true; do sleep 1; done", settings=("time_limit=3s",), status=3)
    assert "the time limit of 3s has passed" in done.stderr


@pytest.mark.slow
def test_a_run_that_is_cut_off_with_writes_under_way_ends_cleanly(tmp_path: Path) -> None:
    done = execute(tmp_path, *pair("ib_write_bw -n 500000"), settings=("time_limit=1005ms",), status=3, program=DEBUG)
    assert "host1: ib_write_bw" in done.stderr


def test_misuse_gets_an_errno_and_events_find_their_objects(tmp_path: Path) -> None:
    line = compiled(tmp_path, OPEN_DEVICE + """
        auto say = [](int error) { printf("%s ", error == 0 ? "0" : strerrorname_np(error)); };
        say(ibv_reg_mr(pd, (void*)4096, 64, 0) ? 0 : errno);
        say(ibv_reg_mr(pd, (void*)"constant", 8, 0) ? 0 : errno);
        say(ibv_reg_mr(pd, (void*)"constant", 8, IBV_ACCESS_LOCAL_WRITE) ? 0 : errno);
        ibv_qp_init_attr init{.send_cq = cq, .recv_cq = cq, .cap = {4, 4, 1, 1}, .qp_type = IBV_QPT_RC};
        ibv_qp* qp = ibv_create_qp(pd, &init);
        say(ibv_destroy_cq(cq));
        ibv_qp_attr to{.qp_state = IBV_QPS_INIT, .port_num = 1};
        say(ibv_modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
        ibv_recv_wr endless{.next = &endless}, wild{.sg_list = (ibv_sge*)8, .num_sge = 1}, *bad = nullptr;
        say(ibv_post_recv(qp, &wild, &bad));
        say(ibv_post_recv(qp, &endless, &bad));
        ibv_xrcd_init_attr domain{};
        say(ibv_open_xrcd(context, &domain) ? 0 : errno);

        ibv_cq* small = ibv_create_cq(context, 1, nullptr, nullptr, 0);
        init.send_cq = init.recv_cq = small; init.cap.max_recv_wr = 256;
        qp = ibv_create_qp(pd, &init);
        ibv_modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
        ibv_post_recv(qp, &endless, &bad);
        to.qp_state = IBV_QPS_ERR; ibv_modify_qp(qp, &to, IBV_QP_STATE);
        ibv_async_event event; ibv_get_async_event(context, &event);
        printf("%d\\n", event.event_type == IBV_EVENT_CQ_ERR && event.element.cq == small);
        ibv_destroy_qp(qp); ibv_destroy_cq(small);""")
    done = execute(tmp_path, line, status=3)
    assert done.output(0) == "EFAULT 0 EFAULT EBUSY 0 EFAULT ENOMEM EOPNOTSUPP 1\n"
    assert "waits for the events of an object that it destroys to be acknowledged" in done.stderr


def test_a_program_that_opens_libibverbs_by_itself_finds_the_device(tmp_path: Path) -> None:
    source = """
import ctypes
verbs, count = ctypes.CDLL("libibverbs.so.1"), ctypes.c_int()
verbs.ibv_get_device_list(ctypes.byref(count))
print(count.value, verbs.ibv_rate_to_mbps(3))
"""
    assert output_of(tmp_path, python(source)) == "1 10000\n"


def test_every_verb_that_needs_a_device_is_taken_over() -> None:
    def symbols(file: Path | str) -> str:
        return subprocess.check_output(["nm", "-D", "--defined-only", file], text=True)

    real = subprocess.check_output(["g++", "-print-file-name=libibverbs.so.1"], text=True).strip()
    public = set(re.findall(r" T (\w+)@@IBVERBS_1", symbols(real)))
    left = public - set(re.findall(r" T (\w+)", symbols(ROOT / "build" / LIBRARY)))
    assert len(public) > 70
    assert [name for name in left if not re.search("_str$|_to_|_from_kern|sysfs|fork_range", name)] == []


def test_it_works_from_any_folder_for_a_user_who_is_not_root() -> None:
    with tempfile.TemporaryDirectory(prefix="rnicsim test:") as name:
        folder = Path(name)
        folder.chmod(0o755)
        for file in ["bin/rnicsim", LIBRARY]:
            (folder / file).parent.mkdir(parents=True)
            shutil.copy(ROOT / "build" / file, folder / file)
        nobody = 65534 if os.geteuid() == 0 else None
        done = subprocess.run([folder / "bin/rnicsim", "exec", *pair("ib_write_lat -R -n 20")], cwd=folder, text=True,
                              user=nobody, group=nobody, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert re.search(r"^ 2 +20 ", done.stdout, re.MULTILINE)


def test_two_runs_at_once_do_not_meet(tmp_path: Path) -> None:
    def one(name: str, other: str) -> str:
        (tmp_path / name).mkdir()
        server = (f"import os, socket; server = socket.create_server(('', 7000)); open('../{name}.up', 'w')\n"
                  f"while not os.path.exists('../{other}.up'): pass\n"
                  "print(server.accept()[0].recv(9))")
        client = f"import socket; socket.create_connection(('host0', 7000)).send(b'{name}')"
        return execute(tmp_path / name, python(server), python(client)).output(0)

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(one, "ab", "ba")) == ["b'a'\n", "b'b'\n"]


def processes_in(folder: Path) -> list[str]:
    def is_there(process: Path) -> bool:
        try:
            return (process / "cwd").readlink() == folder
        except OSError:
            return False

    return [process.name for process in Path("/proc").glob("[0-9]*") if is_there(process)]


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL], ids=["finished", "interrupted", "killed"])
def test_nothing_outlives_the_run(tmp_path: Path, ending: signal.Signals | None) -> None:
    line = "(setsid ib_write_bw >/dev/null &); sleep 1; echo ready; " + ("while :; do :; done" if ending else "true")
    with subprocess.Popen([RELEASE, "exec", *["--out", ".", "--record", "pcap"] * bool(ending), line], cwd=tmp_path,
                          stdout=subprocess.PIPE, text=True, env={**os.environ, "TMPDIR": str(tmp_path)}) as simulator:
        assert simulator.stdout and simulator.stdout.readline() == "ready\n"
        if ending:
            assert len(processes_in(tmp_path)) == 4  # with the keeper
            simulator.send_signal(ending)
        assert simulator.wait(timeout=60) == {None: 0, signal.SIGINT: 130, signal.SIGKILL: -9}[ending]
    deadline = time.monotonic() + 30
    while processes_in(tmp_path) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert (processes_in(tmp_path), list(tmp_path.iterdir())) == ([], [])
