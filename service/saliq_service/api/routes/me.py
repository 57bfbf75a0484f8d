"""/v1/me"""

from fastapi import APIRouter

from saliq_schemas.keys import Me
from saliq_service.api.routes import Calling

router = APIRouter(prefix="/v1", tags=["access"])


@router.get("/me")
async def me(caller: Calling) -> Me:
    """Get the name of your key, and what it may do."""
    return Me(
        name=caller.name or None,
        role=caller.role,
        may_submit=caller.role != "read-only",
        may_manage_models=caller.admin,
        sees_all=not caller.visible_owner,
    )
