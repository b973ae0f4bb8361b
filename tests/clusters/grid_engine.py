"""A real, private Grid Engine in a private network: qmaster on the head, and execd on the nodes."""

import re
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.clusters.network import ADDRESSES, NODES
from tests.clusters.watching import until

PROGRAMS = ["sge_qmaster", "sge_execd", "qsub", "qconf"]
SHARE, LIBRARY = Path("/usr/share/gridengine"), Path("/usr/lib/gridengine")


def changed(text, **values):
    for key, value in values.items():
        text, found = re.subn(rf"(?m)^{key}\s.*", f"{key} {value}", text)
        assert found == 1, key
    return text


@contextmanager
def private_grid_engine(folder, network):
    common, resources = folder / "default/common", SHARE / "util/resources"
    for made in (common, folder / "spool", folder / "qmaster/job_scripts", folder / "execd"):
        made.mkdir(parents=True)
    for name in ("bin", "lib", "util", "utilbin"):
        (folder / name).symlink_to(Path("/var/lib/gridengine", name))
    ports = {"SGE_QMASTER_PORT": "6444", "SGE_EXECD_PORT": "6445"}
    network.environment |= {"SGE_ROOT": str(folder), "SGE_CELL": "default", **ports}

    def write(name, text, **values):
        (common / name).write_text(changed(text, **values))
        return common / name

    write("act_qmaster", "head\n")
    places = {"spooling_params": folder / "spool", "qmaster_spool_dir": folder / "qmaster"}
    write("bootstrap", (SHARE / "default-bootstrap").read_text(), admin_user="none", **places)
    settings = write(
        "settings",
        (SHARE / "default-configuration").read_text(),
        execd_spool_dir=folder / "execd",
        mailer="/bin/true",
        load_report_time="00:00:02",
        min_uid=0,
        min_gid=0,
    )
    network("head", LIBRARY / "spoolinit", "berkeleydb", "libspoolb", folder / "spool", "init")
    defaults = {"configuration": settings, "complexes": resources / "centry", "managers": "root"}
    for kind, source in (defaults | {"usersets": resources / "usersets"}).items():
        network("head", LIBRARY / "spooldefaults", kind, source)

    def qconf(*arguments, **options):
        return network("head", "qconf", *arguments, **options)

    with ExitStack() as stack:

        def start(host, daemon):
            log = stack.enter_context((folder / f"{host}.log").open("w"))
            started = network.start(host, "env", "SGE_ND=1", daemon, stdout=log)
            stack.callback(stack.enter_context(started).kill)  # A polite end takes ten seconds.

        start("head", "sge_qmaster")
        until(lambda: "head" in qconf("-sh", check=False))
        for option in ("-ah", "-as"):
            qconf(option, ",".join(NODES if option == "-ah" else ADDRESSES))
        quick = {"schedule_interval": "0:0:1", "schedd_job_info": "true"}
        qconf("-Msconf", write("scheduler", qconf("-ssconf"), **quick))
        qconf("-Ap", resources / "pe/smp")
        queue = {"qname": "all.q", "hostlist": " ".join(NODES), "pe_list": "smp", "slots": 2}
        qconf("-Aq", write("queue", qconf("-sq"), load_thresholds="NONE", **queue))
        for node in NODES:
            start(node, "sge_execd")
        until(lambda: network("head", "qhost").count("lx-") == len(NODES))
        yield
