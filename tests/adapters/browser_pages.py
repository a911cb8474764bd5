"""The application that the browser tests visit."""

import html
import json
import time
from urllib.parse import parse_qs, quote, urlsplit

PAGES = {
    "/": """<h1 style="text-transform: uppercase">My   notes</h1><p hidden>Hidden words</p>
        <a href="/form">New</a> <a href="/form" target="_blank">Tab</a> <a href="/broken">Broken</a>
        <a href="/export">Export</a> <button disabled>Locked</button> <p>Costs $5 (a/b) "net" >> 4</p>""",
    "/form": """<form method="post" action="/save"><label>Title <input name="title"></label>
        <input name="tag" placeholder="Tag"><label><input type="checkbox" name="pin"> Pinned</label>
        <label>Colour <select name="colour"><option value="r">Red<option value="g">Green</select></label>
        <input type="file" hidden onchange="this.files[0].text().then(text => this.after(text))">
        <button>Save</button><button type="button">Save draft</button></form>""",
    "/rows": """<script>function drop(b) { if (confirm('Sure?')) b.closest('tr').remove() }</script><table>
        <tr><td>Note 1</td><td><button onclick="drop(this)">Delete</button></td></tr>
        <tr><td>Note 10</td><td><button onclick="drop(this)">Delete</button></td></tr>
        <tr><td>Fixed</td><td>read only</td></tr></table><section>
        <div class="card"><h2>Tea</h2><button onclick="this.after('tea bought')">Buy</button></div>
        <div class="card"><h2>Jam</h2><button onclick="this.after('jam bought')">Buy</button></div>
        </section>""",
    "/late": """<p>Loading</p>
        <script>fetch('/slow').then(r => r.text()).then(t => document.body.append(t))</script>""",
    "/polling": "<p>Live</p><script>setInterval(() => fetch('/api'), 200)</script>",
    "/blank": "",
    "/keys": """<a href="/">Home</a><input aria-label="Query" onkeydown="if (event.key == 'Enter')
        this.after('Sought ' + this.value)"><input type="date" aria-label="Day">
        <button onclick="this.after('Hello ' + prompt('Name?', 'you'))"><b>Greet</b></button>
        <span role="button">Mouse only</span><button disabled>Locked</button>""",
    "/files": """<input type="file" hidden onchange="const [file] = this.files
        this.after(`${file.name} ${file.type} ${file.size} bytes`)">
        <button onclick="document.querySelector('input').click()">Attach</button><a href="/export">Export</a>
        <a download="made.txt" href="data:,Made%20here">Made</a>""",
    "/orders": """<form method="post" action="/order"><button>Order</button></form>
        <form method="post" action="/order" onsubmit="this[0].disabled = true">
        <button>Guarded</button></form>""",
    "/widget": "<script src='OTHER/widget.js'></script><img src='/gone'><p>Ours</p>",
    "/login": """<meta charset="utf-8"><form method="post" action="/echo" onsubmit="
        const word = this.word.value, basic = btoa(unescape(encodeURIComponent('kim:' + word)))
        console.error('x'.repeat(180) + word)
        fetch('/api?' + encodeURIComponent(word), {method: 'POST', body: JSON.stringify({word}),
            headers: {Authorization: 'Basic ' + basic}, keepalive: true})">
        <label>Password <input type="password" name="word"></label><button>Sign in</button></form>""",
    "/noisy": "<script>console.error('Oh no'); missing()</script>" + "<p>ünïcödé words</p>" * 1000,
    "/frozen": "<button onclick='setTimeout(() => { for (;;); })'>Spin</button>",
    "/outward": """<a href="OTHER/link">Leave</a><img src="OTHER/image"><img src="/away">
        <iframe src="OTHER/frame"></iframe><script>
        const socket = url => new Promise(done => { new WebSocket('ws' + url.slice(4)).onerror = done })
        navigator.sendBeacon('OTHER/beacon')
        new Worker(URL.createObjectURL(new Blob(["fetch('OTHER/worker')"])))
        Promise.allSettled([fetch('OTHER/fetch'), fetch('/away'), socket('OTHER'), socket(origin + '/ws')])
            .then(() => document.body.append('All tried'))</script>""",
}


def application(other_url):
    def respond(request):
        address = urlsplit(request.path)
        match address.path:
            case "/save":
                return 303, {"Location": f"/notes/7?{request.body}", "Set-Cookie": "user=kim"}, ""
            case "/notes/7":
                return 200, {}, "Saved " + " ".join(value for [value] in parse_qs(address.query).values())
            case "/echo":
                [word] = parse_qs(request.body)["word"]
                shown = f"<p style='width: 600px'>Yours is {html.escape(word)}</p>"
                return 200, {"Set-Cookie": f"word={quote(word)}"}, shown
            case "/order":
                return 303, {"Location": "/"}, ""
            case "/me":
                return 200, {}, f"Hello {request.headers.get('Cookie', 'stranger')}"
            case "/api":
                echo = {"got": request.body, "type": request.headers["Content-Type"], "name": "Zoë"}
                return 201, {"Content-Type": "application/json"}, json.dumps(echo)
            case "/slow":
                time.sleep(0.8)
                return 200, {}, "Arrived late"
            case "/export":
                return 200, {"Content-Disposition": "attachment; filename=a.csv"}, "a,b"
            case "/away":
                return 302, {"Location": f"{other_url}/redirected"}, ""
            case "/broken":
                return 500, {}, "Internal error"
            case path if path in PAGES:
                return 200, {}, "<!doctype html>" + PAGES[path].replace("OTHER", other_url)
        return 404, {}, "Not found"

    return respond
