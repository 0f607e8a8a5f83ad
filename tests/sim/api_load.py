"""Sends requests to the tenant API side by side, and prints how often each status came.

usage: api_load.py PORT CONNECTIONS REQUESTS PASSWORD
Request n adds the GUID n to one of ten tenants. "{}" in the password stands for n too.
"""
import base64
import collections
import http.client
import json
import sys
from concurrent.futures import ThreadPoolExecutor

PORT, CONNECTIONS, REQUESTS = map(int, sys.argv[1:4])


def converse(first: int) -> list[int]:
    connection = http.client.HTTPConnection("127.0.0.1", PORT, timeout=120)
    statuses = []
    for number in range(first + 1, REQUESTS + 1, CONNECTIONS):
        login = base64.b64encode(f"ann:{sys.argv[4].format(number)}".encode()).decode()
        body = json.dumps({"pkey": hex(0x100 + number % 10), "guids": [f"{number:016x}"]})
        connection.request("POST", "/ufmRest/resources/pkeys", body,
                           {"Authorization": f"Basic {login}"})
        answer = connection.getresponse()
        answer.read()
        statuses.append(answer.status)
    return statuses


with ThreadPoolExecutor(CONNECTIONS) as pool:
    counts = collections.Counter(sum(pool.map(converse, range(CONNECTIONS)), []))
print(" ".join(f"{status}:{count}" for status, count in sorted(counts.items())))
