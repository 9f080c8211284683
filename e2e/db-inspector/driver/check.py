"""Uses an ArangoDB cluster through python-arango, its vendor's driver, and checks what the driver returns.

Arguments: the URL of a coordinator, and that of a dbserver. ROOT_PASSWORD and JWT_SECRET hold the credentials.
"""

import os
import sys
import time
import traceback
from collections.abc import Callable

import jwt
from arango.client import ArangoClient
from arango.database import StandardDatabase
from arango.exceptions import ArangoError
from arango.request import Request

COORDINATOR, DBSERVER = sys.argv[1:]
PASSWORD = os.environ["ROOT_PASSWORD"]
CHECKS: list[Callable[[], None]] = []


def client(url: str = COORDINATOR) -> ArangoClient:
    # The certificates name the Services, and this program can reach only addresses.
    return ArangoClient(url, verify_override=False)


def root() -> StandardDatabase:
    return client().db(password=PASSWORD)


def superuser(url: str = COORDINATOR) -> StandardDatabase:
    now = int(time.time())
    claims = {"iss": "arangodb", "server_id": "driver", "iat": now, "exp": now + 600}
    return client(url).db(superuser_token=jwt.encode(claims, os.environ["JWT_SECRET"]))


def equal(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"{found!r} is not {wanted!r}")


def refused(call: Callable[[], object], http_code: int, error_code: int | None = None) -> None:
    try:
        result = call()
    except ArangoError as error:
        equal(getattr(error, "http_code", None), http_code)
        if error_code is not None:
            equal(getattr(error, "error_code", None), error_code)
    else:
        raise AssertionError(f"it was not refused, and returned {result!r}")


def eventually(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("it did not happen in five minutes")
        time.sleep(0.5)


def servers(role: str) -> list[str]:
    health = root().cluster.health()["Health"]
    return [name for name, server in health.items() if server["Role"] == role]


@CHECKS.append
def logins() -> None:
    for method in ["basic", "jwt"]:
        database = client().db(password=PASSWORD, auth_method=method, verify=True)
        equal(database.databases(), ["_system"])
    refused(lambda: client().db(password="wrong", verify=True), 401)
    refused(lambda: client().db(password="wrong", auth_method="jwt"), 401)


@CHECKS.append
def passwords() -> None:
    equal(root().user("root")["username"], "root")
    refused(lambda: root().user("nobody"), 404, 1703)
    superuser().update_user("root", password="another")
    eventually(lambda: client().db(password="another").version() != "")
    superuser().update_user("root", password=PASSWORD)
    equal(root().update_user("root", active=True)["active"], True)


@CHECKS.append
def version_and_status() -> None:
    equal(root().status()["version"], root().version())
    equal((root().role(), superuser(DBSERVER).role()), ("COORDINATOR", "PRIMARY"))
    equal(root().status()["server_info"]["role"], "COORDINATOR")


@CHECKS.append
def version_details() -> None:
    equal(root().details()["server-version"], root().version())


@CHECKS.append
def engine() -> None:
    equal(superuser(DBSERVER).engine()["name"], "rocksdb")


@CHECKS.append
def certificates() -> None:
    before = superuser().tls()["keyfile"]["sha256"]
    equal(superuser().reload_tls()["keyfile"]["sha256"], before)
    refused(root().reload_tls, 403)


@CHECKS.append
def licence_and_jwt_secrets() -> None:
    equal(root().license()["diskUsage"]["status"], "good")
    equal(len(superuser().jwt_secrets()["active"]["sha256"]), 64)


@CHECKS.append
def metrics_and_log() -> None:
    equal("# TYPE arangodb_" in root().metrics(), True)
    equal(superuser(DBSERVER).read_log_entries(search="no such line")["messages"], [])


@CHECKS.append
def collections() -> None:
    created = root().create_collection("made", shard_count=3, replication_factor=2, write_concern=2)
    found = created.properties()
    equal((found["shard_count"], found["replication_factor"], found["write_concern"]), (3, 2, 2))
    equal({entry["name"]: entry["system"] for entry in root().collections()}["made"], False)
    refused(lambda: root().create_collection("made"), 409, 1207)
    equal(root().delete_collection("made"), True)
    equal(root().delete_collection("made", ignore_missing=True), False)


@CHECKS.append
def documents() -> None:
    notes = root().create_collection("notes", shard_count=2)
    written = notes.insert({"_key": "a", "text": "größer"}, sync=True)
    equal(notes.get("a"), {**written, "text": "größer"})
    equal(notes.get("absent"), None)
    refused(lambda: notes.insert({"_key": "a"}), 409, 1210)
    equal([found["_key"] for found in notes.get_many(["a", "absent"])], ["a"])
    equal(notes.revision() != "0", True)


@CHECKS.append
def existence_of_documents() -> None:
    known = root().create_collection("known")
    known.insert({"_key": "a"})
    equal((known.has("a"), known.has("absent")), (True, False))


@CHECKS.append
def several_documents_at_once() -> None:
    batch = root().create_collection("batch", shard_count=2)
    results = batch.insert_many([{"_key": "a"}, {"_key": "b"}, {"_key": "a"}])
    equal([getattr(result, "error_code", None) for result in results], [None, None, 1210])


@CHECKS.append
def last_tick() -> None:
    equal(int(superuser(DBSERVER).wal.last_tick()["tick"]) > 0, True)


@CHECKS.append
def read_only_mode() -> None:
    notes = root().create_collection("frozen")
    superuser().set_mode("readonly")
    try:
        eventually(lambda: root().mode() == "readonly")
        refused(lambda: notes.insert({}), 403, 1004)
    finally:
        superuser().set_mode("default")
    eventually(lambda: root().mode() == "default")


@CHECKS.append
def membership() -> None:
    equal([root().cluster.server_id()], servers("Coordinator"))
    equal(superuser(DBSERVER).cluster.server_id() in servers("DBServer"), True)


@CHECKS.append
def endpoints() -> None:
    health = root().cluster.health()["Health"]
    equal(root().cluster.endpoints(), [health[name]["Endpoint"] for name in servers("Coordinator")])


@CHECKS.append
def maintenance() -> None:
    cluster, server = root().cluster, servers("DBServer")[0]
    cluster.toggle_server_maintenance_mode(server, "maintenance", timeout=60)
    equal(cluster.server_maintenance_mode(server)["Mode"], "maintenance")
    cluster.toggle_server_maintenance_mode(server, "normal")
    equal(cluster.server_maintenance_mode(server), {})
    for mode in ["on", "off"]:
        equal("warning" in cluster.toggle_maintenance_mode(mode), True)


@CHECKS.append
def availability() -> None:
    reply = root().conn.send_request(Request("get", "/_admin/server/availability"))
    equal((reply.status_code, reply.body["mode"]), (200, "default"))


def main() -> int:
    failed = 0
    for check in CHECKS:
        try:
            check()
            print("ok", check.__name__)
        except (ArangoError, AssertionError, KeyError, TypeError):
            failed += 1
            print("FAILED", check.__name__, traceback.format_exc(limit=-2))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
