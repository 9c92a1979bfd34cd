"""A mock of S3, STS, the container credential endpoint and IMDSv2 on loopback. tests/data/s3.sh starts it.

It prints its URL, serves the directory ./store/BUCKET/KEY, verifies signatures, and appends a line for each request
to ./requests.log. Pending multipart uploads are the directories of ./uploads. The secret of the key ID is
`secret-ID`, and the session token of a temporary key is `token/ID`. An object whose name starts with `archived`,
`forbidden` or `encoded` (stored with Content-Encoding: gzip) behaves accordingly.
"""

import argparse
import gzip
import hashlib
import hmac
import itertools
import json
import re
import shutil
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--private", action="store_true", help="reject anonymous requests")
parser.add_argument("--region", default="us-east-1")
parser.add_argument("--lifetime", type=int, default=3600, help="of temporary credentials, in seconds")
parser.add_argument("--fail", nargs=4, metavar=("REGEX", "COUNT", "STATUS", "CODE"), help="fail matching requests")
parser.add_argument("--delay", nargs=2, metavar=("REGEX", "SECONDS"), help="delay matching requests")
parser.add_argument("--unquoted-etags", action="store_true", help="in listings")
parser.add_argument("--no-head-length", action="store_true")
parser.add_argument("--truncated-listing", action="store_true")
options = parser.parse_args()

MIN_PART_BYTES = 5 << 20
PAGE_KEY_COUNT = 3
serial_numbers, failure_numbers = itertools.count(1), itertools.count(1)
expirations: dict[str, int] = {}
Response = tuple[int, bytes, dict[str, str]]


class RequestError(Exception):
    """The arguments are the HTTP status and the error code."""


def require(condition: object, status: int, code: str) -> None:
    if not condition:
        raise RequestError(status, code)


def compute_etag(data: bytes) -> str:
    return f'"{hashlib.md5(data).hexdigest()}"'


def issue_credentials(source: str, token_name: str = "Token") -> dict[str, str]:
    key_id = f"{source}-{next(serial_numbers)}"
    expirations[key_id] = int(time.time()) + options.lifetime
    expiration = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expirations[key_id]))
    return {
        "AccessKeyId": key_id,
        "SecretAccessKey": f"secret-{key_id}",
        token_name: f"token/{key_id}",
        "Expiration": expiration,
    }


def make_json_response(document: dict[str, str]) -> Response:
    return 200, json.dumps(document, indent=1).replace("/", "\\/").encode(), {}


def format_elements(fields: dict[str, str]) -> str:
    """Writes every character but letters and digits as a character reference."""
    escaped = {name: re.sub(r"[^A-Za-z\d]", lambda m: f"&#x{ord(m[0]):X};", text) for name, text in fields.items()}
    return "".join(f"<{name}>{text}</{name}>" for name, text in escaped.items())


def list_objects(bucket: Path, query: dict[str, str]) -> Response:
    prefix, start_key = query.get("prefix", ""), query.get("continuation-token", "")
    # A file cannot have the name of a directory, so NAME.marker stands for the object NAME.
    paths = {
        str(path.relative_to(bucket)).removesuffix(".marker"): path for path in bucket.rglob("*") if path.is_file()
    }
    entries: dict[str, str] = {}
    for key in sorted(key for key in paths if key.startswith(prefix)):
        if "delimiter" in query and "/" in key[len(prefix) :]:
            directory = key[: key.index("/", len(prefix)) + 1]
            entries[directory] = f"<CommonPrefixes>{format_elements({'Prefix': directory})}</CommonPrefixes>"
        else:
            data = paths[key].read_bytes()
            etag = compute_etag(data).strip('"' if options.unquoted_etags else "")
            entries[key] = f"<Contents>{format_elements({'Key': key, 'Size': str(len(data)), 'ETag': etag})}</Contents>"
    keys = [key for key in entries if key >= start_key]
    paging = {"IsTruncated": "false"}
    if len(keys) > PAGE_KEY_COUNT:
        paging = {"IsTruncated": "true", "NextContinuationToken": keys[PAGE_KEY_COUNT]}
    page = "".join(entries[key] for key in keys[:PAGE_KEY_COUNT])
    body = f"<ListBucketResult>{format_elements(paging)}{page}</ListBucketResult>".encode()
    return 200, body[:-30] if options.truncated_listing else body, {}


class RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def verify_signature(self, service: str) -> None:
        pattern = r"Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)"
        if not (match := re.search(pattern, self.headers.get("Authorization", ""))):
            require(not options.private and service == "s3", 403, "AccessDenied")
            return
        self.key_id, scope, names, signature = match.groups()
        require(scope.split("/")[1:3] == [options.region, service], 400, "AuthorizationHeaderMalformed")
        require("accept-encoding" not in names, 403, "SignatureDoesNotMatch")
        payload_hash = (
            self.headers["x-amz-content-sha256"] if service == "s3" else hashlib.sha256(self.body).hexdigest()
        )
        canonical_request = [
            self.command,
            quote(self.resource),
            "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(self.query.items())),
            "".join(f"{name}:{self.headers[name]}\n" for name in names.split(";")),
            names,
            payload_hash,
        ]
        request_hash = hashlib.sha256("\n".join(canonical_request).encode()).hexdigest()
        digest = f"AWS4secret-{self.key_id}".encode()
        for text in *scope.split("/"), f"AWS4-HMAC-SHA256\n{self.headers['x-amz-date']}\n{scope}\n{request_hash}":
            digest = hmac.digest(digest, text.encode(), "sha256")
        require(digest.hex() == signature, 403, "SignatureDoesNotMatch")
        if self.key_id in expirations:
            require(self.headers["x-amz-security-token"] == f"token/{self.key_id}", 400, "InvalidToken")
            require(time.time() < expirations[self.key_id], 400, "ExpiredToken")

    def assume_role(self) -> Response:
        form = dict(parse_qsl(self.body.decode()))
        require(form["Version"] == "2011-06-15" and form["RoleSessionName"], 400, "ValidationError")
        role = form["RoleArn"].split("/")[-1]
        if form["Action"] == "AssumeRoleWithWebIdentity":
            require(form["WebIdentityToken"] == "web+token", 400, "InvalidIdentityToken")
        else:
            self.verify_signature("sts")
            require(role != "partner" or form.get("ExternalId") == "a&b", 403, "AccessDenied")
        credentials = format_elements(issue_credentials(role, "SessionToken"))
        return 200, f"<Response><Result><Credentials>{credentials}</Credentials></Result></Response>".encode(), {}

    def serve_metadata(self) -> Response:
        if (self.command, self.resource) == ("PUT", "/latest/api/token"):
            require(self.headers["X-aws-ec2-metadata-token-ttl-seconds"], 400, "MissingTTL")
            return 200, b"metadata-token", {}
        require(self.headers["X-aws-ec2-metadata-token"] == "metadata-token", 401, "Unauthorized")
        role = self.resource.removeprefix("/latest/meta-data/iam/security-credentials/")
        return make_json_response(issue_credentials(role)) if role else (200, b"instance", {})

    def read_object(self, path: Path) -> Response:
        require(not path.name.startswith("forbidden"), 403, "AccessDenied")
        if (marker := path.with_name(f"{path.name}.marker")).exists():
            path = marker
        require(path.is_file(), 404, "NoSuchKey")
        require(self.command == "HEAD" or not path.name.startswith("archived"), 403, "InvalidObjectState")
        data, accepts_gzip = path.read_bytes(), "gzip" in self.headers.get("Accept-Encoding", "")
        headers = {"ETag": compute_etag(data)}
        if path.name.startswith("encoded") and not accepts_gzip:
            return 200, gzip.decompress(data), {"ETag": f"W/{headers['ETag']}", "Transfer-Encoding": "chunked"}
        if path.name.startswith("encoded"):
            headers["Content-Encoding"] = "gzip"
        if self.command == "HEAD":
            return (
                200,
                data,
                headers | ({"Transfer-Encoding": "chunked"} if options.no_head_length or accepts_gzip else {}),
            )
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        require(first < len(data), 416, "InvalidRange")
        return 206, data[first : last + 1], headers | {"Content-Range": f"bytes {first}-{last}/{len(data)}"}

    def write_object(self, path: Path) -> Response:
        if "uploads" in self.query:
            upload_id = f"id+{next(serial_numbers)}="
            Path("uploads", upload_id).mkdir(parents=True)
            return 200, f"<Result>{format_elements({'UploadId': upload_id})}</Result>".encode(), {}
        data = self.body
        if "uploadId" in self.query:
            directory = Path("uploads", self.query["uploadId"])
            require(directory.exists(), 404, "NoSuchUpload")
            if self.command == "PUT":
                (directory / self.query["partNumber"]).write_bytes(data)
                return 200, b"", {"ETag": compute_etag(data)}
            entries = re.findall(r"<PartNumber>(\d+)</PartNumber><ETag>([^<]+)", data.decode())
            parts = [(directory / number).read_bytes() for number, _ in entries]
            require([etag for _, etag in entries] == list(map(compute_etag, parts)), 400, "InvalidPart")
            require(all(len(part) >= MIN_PART_BYTES for part in parts[:-1]), 400, "EntityTooSmall")
            data = b"".join(parts)
            shutil.rmtree(directory)
        if self.command == "DELETE":
            return 204, b"", {}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return 200, b"  \n<Result/>" if self.command == "POST" else b"", {}

    def route_request(self) -> Response:
        request_line = f"{self.command} {self.path}"
        if options.delay and re.search(options.delay[0], request_line):
            time.sleep(float(options.delay[1]))
        if options.fail and re.search(options.fail[0], request_line):
            require(next(failure_numbers) > int(options.fail[1]), int(options.fail[2]), options.fail[3])
        if self.resource == "/":
            return self.assume_role()
        if self.resource.startswith("/latest/"):
            return self.serve_metadata()
        if self.resource == "/container":
            require(self.headers["Authorization"] == "pod token", 401, "Unauthorized")
            return make_json_response(issue_credentials("container"))
        self.verify_signature("s3")
        bucket, key = self.resource[1:].split("/", 1)
        require(Path("store", bucket).is_dir(), 404, "NoSuchBucket")
        if not key:
            return list_objects(Path("store", bucket), self.query)
        path = Path("store", bucket, key.replace("../", "dotdot/"))
        return self.read_object(path) if self.command in ("GET", "HEAD") else self.write_object(path)

    def handle_request(self) -> None:
        resource, _, query = self.path.partition("?")
        self.resource, self.query = unquote(resource), dict(parse_qsl(query, keep_blank_values=True))
        self.body, self.key_id = self.rfile.read(int(self.headers.get("Content-Length", 0))), "anonymous"
        try:
            status, body, headers = self.route_request()
        except RequestError as error:
            status, headers = error.args[0], {"x-amz-bucket-region": options.region}
            details = {"Code": error.args[1], "Request": f"{self.headers}{self.body[:500]!r}"}
            body = f"<Error>{format_elements(details)}</Error>".encode()
        with Path("requests.log").open("a") as log:
            print(self.command, self.path, status, self.key_id, file=log)
        self.send_response_only(status)
        if "Transfer-Encoding" in headers:
            body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        else:
            self.send_header("Content-Length", str(len(body)))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_request


with ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler) as server:
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
