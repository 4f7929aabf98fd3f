"""Who may see and change what, tried against the test's own server."""

import asyncio
import functools
import inspect
import os
import socket
import subprocess
import sys

import aiohttp
import cv2
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtshadow.knobs import DEFAULTS
from rtshadow.live import saver
from rtshadow.live.panel.owner import held_by_own_process, is_owner, socket_uid
from rtshadow.live.settings import load_settings
from tests.live.support import LIFTED, SCENE, eventually, near


def with_client(test):
    """Runs an async test, giving it an HTTP client as its first argument."""

    async def run(**fixtures):
        async with aiohttp.ClientSession() as client, asyncio.timeout(60):
            await test(client, **fixtures)

    wrapper = functools.wraps(test)(lambda **fixtures: asyncio.run(run(**fixtures)))
    wrapper.__signature__ = inspect.Signature(list(inspect.signature(test).parameters.values())[1:])
    return wrapper


async def pictures(socket):
    """The pictures of the next message that shows the camera."""
    async for message in socket:
        if message.type == aiohttp.WSMsgType.BINARY:
            end = 4 + int.from_bytes(message.data[:4], "big")
            jpegs = [jpeg for jpeg in (message.data[4:end], message.data[end:]) if jpeg]
            found = [
                cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[..., ::-1] for jpeg in jpegs
            ]
            await socket.send_str("next")
            if found[0][0, 0, 0] > 100:
                return found


async def answer(socket, text):
    """The state that follows the first change on `socket`."""
    await socket.send_str(text)
    async for message in socket:
        if message.type == aiohttp.WSMsgType.TEXT and message.json()["changes"]:
            return message.json()


def test_it_listens_on_loopback_only(served):
    # Wine knows a socket's process only once it has carried data, and macOS lists all to root only.
    sockets = (psutil if sys.platform == "win32" else psutil.Process()).net_connections()
    listening = [c.laddr for c in sockets if c.status == psutil.CONN_LISTEN]
    assert [address.ip for address in listening if address.port == served.preview.port] == ["127.0.0.1"]


@with_client
async def test_no_page_is_served_without_a_token(client, served):
    base, url = f"http://127.0.0.1:{served.preview.port}/", served.preview.panel_url
    for wrong in (
        base + "panel.js",
        base + "socket",
        base + "é/",
        url[:-2] + "/",
        url[:-1] + "x/socket",
    ):
        async with client.get(wrong) as response:
            assert response.status == 403
    async with client.get(url[:-1]) as response:
        assert response.status == 200 and "default-src 'none'" in response.headers["Content-Security-Policy"]
    async with client.get(url + "..%2Fsettings.py") as response:
        assert response.status == 404
    assert not served.cameras[0].opened


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test"},
        {"Host": "127.0.0.1:1"},
        {"Origin": "http://example.test"},
        {"Origin": "null"},
    ],
)
@with_client
async def test_another_host_or_origin_is_refused_even_with_the_token(client, served, headers):
    async with client.get(served.preview.panel_url, headers=headers) as response:
        assert response.status == 403
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await client.ws_connect(served.preview.panel_url + "socket", headers=headers)


@with_client
async def test_a_lasting_address_leads_its_owner_to_this_runs_but_no_script_or_link(client, served):
    preview = served.preview
    for lasting, current in ((preview.home_url, preview.panel_url), (preview.view_url, preview.picture_url)):
        async with client.get(lasting) as response:
            assert (response.status, str(response.url)) == (200, current)
        for headers in (
            {"Sec-Fetch-Dest": "empty"},
            {"Sec-Fetch-Dest": "iframe"},
            {"Origin": preview.home_url[:-1]},
            {"Host": "example.test"},
        ):
            async with client.get(lasting, headers=headers) as response:
                assert response.status == 403
    async with client.get(preview.home_url, headers={"Sec-Fetch-Site": "cross-site"}) as response:
        assert response.status == 403


#: Prints the status of each address as user 65534. It imports first, as that user may not read this Python.
AS_ANOTHER_USER = """
import encodings.idna, http.client, os, sys
os.setuid(65534)
for path in sys.argv[2:]:
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    connection.request("GET", path)
    print(connection.getresponse().status)
"""


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="needs root, to be another user")
def test_the_lasting_addresses_are_of_no_use_to_another_user(served):
    view = "/" + served.preview.view_url.removeprefix(served.preview.home_url)
    command = [sys.executable, "-c", AS_ANOTHER_USER, str(served.preview.port), "/", view, view + "socket"]
    assert subprocess.check_output(command, text=True).split() == ["403"] * 3


@pytest.mark.parametrize("check", [is_owner, held_by_own_process])
def test_a_connection_is_the_owners_only_while_it_is_open(check):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            client.sendall(b"GET")
            ends = client.getsockname(), server.getsockname()
            assert check(*ends)
            assert not check(("127.0.0.1", 1), ends[1])
        assert not check(*ends)


@given(port=st.integers(1, 65535), uid=st.integers(0, 2**32 - 1), state=st.sampled_from(["01", "05", "06"]))
def test_the_kernels_table_gives_the_user_of_the_clients_end(port, uid, state):
    row = "   {}: 0100007F:{:04X} 0100007F:{:04X} {} 00000000:00000000 00:00000000 00000000 {:5} 0 4711 1"
    header = (
        "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode"
    )
    table = "\n".join([header, row.format(0, 0, port, "01", 7), row.format(1, port, 0, state, uid)])
    assert socket_uid(table, ("127.0.0.1", port), ("127.0.0.1", 0)) == (uid if state == "01" else None)


@with_client
async def test_the_view_token_sees_the_result_and_nothing_else(client, served):
    async with client.ws_connect(served.preview.view_url + "socket") as socket:
        (after,) = await pictures(socket)
        assert near(after, LIFTED)
        await socket.send_json({"remove": 0, "paused": True})
        texts = [message.json() async for message in socket if message.type == aiohttp.WSMsgType.TEXT]
        assert all(list(text) == ["home"] for text in texts)
        assert socket.close_code == aiohttp.WSCloseCode.POLICY_VIOLATION
    assert served.enhancer.knobs == DEFAULTS and not served.stream.paused


@pytest.mark.parametrize(
    "text",
    [
        '{"remove": 2}',
        '{"fill": NaN}',
        '{"paused": "no"}',
        '{"model": "x"}',
        '{"levels": {}}',
        '{"camera": "our own output"}',
        "[",
        "1",
    ],
)
@with_client
async def test_a_bad_change_is_refused_and_the_panel_goes_on(client, served, text):
    async with client.ws_connect(served.preview.panel_url + "socket") as socket:
        after, before = await pictures(socket)
        assert near(after, LIFTED) and near(before, SCENE)
        assert (await answer(socket, text))["refusal"]
    assert served.enhancer.knobs == DEFAULTS and not served.stream.paused and load_settings() == {}


@with_client
async def test_a_browser_that_stops_reading_holds_up_nobody(client, served):
    url = served.preview.view_url + "socket"
    async with client.ws_connect(url) as slow, client.ws_connect(url) as quick:
        for _ in range(10):
            await pictures(quick)
        await slow.send_str("goodbye")
        assert [message.type async for message in slow].count(aiohttp.WSMsgType.BINARY) == 1


def test_a_closed_preview_encodes_nothing(served, monkeypatch):
    monkeypatch.setattr(served.cameras[0], "is_camera", False)
    eventually(lambda: served.stream.stats()["frames_out"] > 5)
    assert served.preview.meter.frames == 0


def test_settings_that_cannot_be_saved_give_a_notice_and_are_saved_later(served, config, monkeypatch):
    monkeypatch.setattr(saver, "RETRY_AFTER", 600)
    (config / "settings.json").write_text("{oops")
    served.controls.change("fill", 0.5)
    assert "not saved" in eventually(lambda: served.controls.state()["notices"])[0]
    assert served.enhancer.knobs.fill == 0.5 and (config / "settings.json").read_text() == "{oops"
    (config / "settings.json").unlink()
    served.controls.change("soften", 0.25)
    assert eventually(load_settings) == {"fill": 0.5, "soften": 0.25}
    eventually(lambda: not served.controls.state()["notices"])
