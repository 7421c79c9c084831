"""torch's own databases of operators and modules, imported without the freeze on backend flags that comes with them."""

from unittest import mock

import torch

with mock.patch.object(torch.backends, "disable_global_flags"):
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.testing._internal.common_modules import module_db

__all__ = ["module_db", "op_db"]
