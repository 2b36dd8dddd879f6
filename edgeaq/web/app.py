"""The Flask application: its routes, and what holds for every request and reply."""

import gzip
import logging
import traceback

from flask import Flask, Response, render_template, request
from msgspec.json import encode
from werkzeug.exceptions import HTTPException, InternalServerError, ServiceUnavailable

from edgeaq.errors import UserError
from edgeaq.web import wording
from edgeaq.web.access import Access
from edgeaq.web.api import api_routes
from edgeaq.web.ingest import ingest_routes
from edgeaq.web.overview import WebParts
from edgeaq.web.pages import page_routes

log = logging.getLogger(__name__)

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
COMPRESS_FROM = 2000  # bytes


def create_app(parts: WebParts, access: Access) -> Flask:
    app = Flask(__package__)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters |= wording.FILTERS
    app.before_request(access.refuse_foreign)
    app.after_request(_finish)
    app.register_error_handler(Exception, _explain)
    app.register_blueprint(page_routes(parts, access))
    app.register_blueprint(api_routes(parts, access))
    app.register_blueprint(ingest_routes(parts.config, access, parts.forwarder))
    for name in app.jinja_env.list_templates():  # compiled now, so that the first page is as quick as any
        app.jinja_env.get_template(name)
    return app


def _finish(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    if request.accept_encodings["gzip"] and response.is_sequence and len(response.data) >= COMPRESS_FROM:
        response.data = gzip.compress(response.data, compresslevel=1)
        response.content_encoding = "gzip"
    return response


def _explain(error: Exception) -> Response:
    """Return the reply to any error. Flask's own would log the path, which may hold a device's token."""
    if isinstance(error, UserError):
        error = ServiceUnavailable(str(error))
    elif not isinstance(error, HTTPException):
        place = traceback.extract_tb(error.__traceback__)[-1]
        kind = type(error).__name__
        log.error("%s failed with %s at %s:%s", request.endpoint, kind, place.filename, place.lineno)
        error = InternalServerError()
    response = Response(f"{error.description}\n", error.code, error.get_headers(), "text/plain")
    if request.blueprint == "pages":
        response.data, response.mimetype = render_template("error.html", error=error), "text/html"
    elif request.path.startswith("/api/"):
        response.data, response.mimetype = encode({"error": error.description}), "application/json"
    return response
