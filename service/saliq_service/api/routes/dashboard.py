"""The dashboard's files. The page itself is one more caller of the API."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from saliq_schemas.errors import Cause, SaliqError

router = APIRouter(include_in_schema=False)
PACKAGE = Path(__file__).parents[2]
FOLDER = PACKAGE / "dashboard"
FILES = {path.relative_to(FOLDER).as_posix(): path for path in FOLDER.rglob("*.*")}
FILES["cat.jpg"] = PACKAGE / "sample" / "cat.jpg"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@router.get("/")
async def page() -> FileResponse:
    return await part("index.html")


@router.get("/dashboard/{name:path}")
async def part(name: str) -> FileResponse:
    if name not in FILES:
        raise SaliqError(Cause.NOT_FOUND, "The dashboard has no such file.")
    return FileResponse(FILES[name], headers=HEADERS)
