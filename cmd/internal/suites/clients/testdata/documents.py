"""Uses redis-py's JSON and Bloom helpers on the loopback port that it is given."""

import sys

import redis


def gives(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


client = redis.Redis("127.0.0.1", int(sys.argv[1]))
j = client.json()
document = {"name": "Zoë 😀", "big": 2**63 - 1, "ratio": 0.1, "on": True, "list": [1, {"n": 2}]}
gives(j.set("d", ".", document), True)
gives(list(j.get("d").items()), list(document.items()))
gives(j.set("d", "$.name", "other", nx=True), None)
gives(j.get("d", "$..n", "$.on"), {"$..n": [2], "$.on": [True]})
gives(j.get("d", "ratio", no_escape=True), 0.1)
gives(j.mget(["d", "missing"], ".list[0]"), [1, None])
gives(j.type("d", "$.big"), [b"integer"])
gives(j.numincrby("d", "ratio", 0.2), 0.1 + 0.2)
gives(j.nummultby("d", "$.list[*]", 3), [3, None])
gives(j.toggle("d", "on"), False)
gives(j.strappend("d", "!", "name"), 10)
gives(j.strlen("d", "$.name"), [10])
gives(j.arrappend("d", "list", "a", None), 4)
gives(j.arrinsert("d", "$.list", 1, [0]), [5])
gives(j.arrindex("d", "list", "a"), 3)
gives(j.arrpop("d", "list", 2), {"n": 2})
gives(j.arrtrim("d", "list", 0, 1), 2)
gives(j.arrlen("d", "list"), 2)
gives(j.resp("d", "list"), ["[", 3, [b"[", 0]])
gives(j.objkeys("d"), list(document))
gives(j.objlen("d"), 5)
gives(j.debug("MEMORY", "d") > 0, True)
gives(len(j.debug("HELP")) > 0, True)
gives(j.clear("d", "$.list"), 1)
gives(j.delete("d", "$.name"), 1)
gives(j.pipeline().set("e", "$", [1]).get("e").forget("e").get("e").execute(), [True, [1], 1, None])

bf = client.bf()
gives(bf.create("f", 0.01, 2, expansion=4), True)
gives(bf.add("f", "a"), 1)
gives(bf.madd("f", "a", "b", "c"), [0, 1, 1])
gives(bf.insert("g", ["a"], capacity=50, error=0.001, noScale=True), [1])
gives(bf.exists("g", "b"), 0)
info = bf.info("f")
gives((info.capacity, info.filterNum, info.insertedNum, info.expansionRate), (10, 2, 3, 4))
if not redis.utils.HIREDIS_AVAILABLE:  # with which the helper refuses to run
    cursor, chunk = bf.scandump("f", 0)
    while cursor:
        bf.loadchunk("copy", cursor, chunk)
        cursor, chunk = bf.scandump("f", cursor)
    gives(bf.mexists("copy", "a", "c", "z"), [1, 1, 0])
gives(bf.mexists("f", "a", "c", "z"), [1, 1, 0])
