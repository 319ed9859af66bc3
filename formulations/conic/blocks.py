"""The semidefinite program's blocks: whitened, turned into rows of numbers, and back into beams.

Block b is `W_b = T_b X_b T_bᴴ`, for each information beam and for `V`. A Hermitian matrix has the
real coordinates `vec(Re X + Im X)`, in which `tr(M X)` is a dot product.
"""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from formulations.arrays import Complexes, Floats
from formulations.conic.parametrised import Parameters, Values
from formulations.conic.scaling import Scaled
from formulations.conic.supply import Supply
from formulations.problem.interface import DualPoint

FIRST_LEVEL = 100.0
"""The interference that whitening expects at each terminal, over its noise, until it is known."""


class Blocks:
    """The blocks of one solve, smallest first, so that link sets of the same sizes share a model.

    Terminal I stands for `V`. A terminal with no link has no block.
    """

    def __init__(
        self, scaled: Scaled, levels: Floats | float = FIRST_LEVEL, whiten: bool = True
    ) -> None:
        self.scaled = scaled
        everyone = range(len(scaled.channel) + 1)
        if whiten:
            whiteners = [(i, whitener(scaled, i, levels)) for i in everyone]
        else:  # each only picks the linked antennas
            identity = np.eye(len(scaled.owner), dtype=complex)
            whiteners = list(enumerate([*(identity[:, used] for used in scaled.linked), identity]))
        ordered = sorted(whiteners, key=lambda pair: pair[1].shape[1])
        self.whiteners = {i: t for i, t in ordered if t.shape[1]}
        self.sizes = tuple(t.shape[1] for t in self.whiteners.values())

        each = [self._rows(i, t) for i, t in self.whiteners.items()]
        self._rows_by_name = {name: np.hstack([rows[name] for rows in each]) for name in each[0]}
        rows = self._rows_by_name
        self.row_scale = {
            "sinr": _inverse_norms(rows["signal"] + rows["interference"]),
            "rows": _inverse_norms(rows["rows"]),
        }

    def _rows(self, terminal: int, t: Complexes) -> Values:
        """What each quantity gains from one block's coordinates."""
        scaled, rrhs, size = self.scaled, self.scaled.case.rrhs, t.shape[1]
        heard = _received(scaled.channel @ t.conj())
        is_own = (np.arange(len(heard)) == terminal)[:, None]
        radiated = _coordinates(np.array([_gram(t[scaled.owner == n]) for n in range(rrhs)]))
        forms = [_gram(plus @ t) - _gram(minus @ t) for plus, minus in scaled.factors]
        rows = {
            "signal": heard * is_own / scaled.case.sinr[:, None],
            "interference": heard * ~is_own + scaled.leaks @ radiated,
            "rows": _coordinates(np.reshape(forms, (-1, size, size))) + scaled.per_watt @ radiated,
            "radiated": radiated,
        }
        if scaled.weights is not None:
            rows["load"] = (scaled.link_load() @ is_own) * radiated
            rows["link_cost"] = (scaled.link_prices(0.0) @ is_own).T @ radiated
        return rows

    def values(self, penalty: float = 0.0) -> Values:
        """All of a program's numbers, with each constraint's row scaled to norm 1."""
        rows, scale = self._rows_by_name, self.row_scale
        values = {**self.scaled.supply(penalty), **rows}
        families = {"signal": "sinr", "interference": "sinr", "rows": "rows"}
        values |= {name: rows[name] * scale[family][:, None] for name, family in families.items()}
        for family, row in scale.items():  # how far a unit of slack eases each row
            values[f"{family}_give"] = row if penalty > 0 else np.zeros_like(row)
        values["noise"], values["bound"] = scale["sinr"], scale["rows"] * self.scaled.bounds
        return values

    def dual_point(self, multipliers: Values, penalty: float = 0.0) -> DualPoint:
        """A program's multipliers, with the rows' scaling undone."""
        plain = {name: each * self.row_scale.get(name, 1) for name, each in multipliers.items()}
        return self.scaled.dual_point(plain, penalty)

    def beams(self, solved: list[Floats]) -> tuple[Complexes, Complexes]:
        """Beams that keep `R` and each signal: `w_i = W_i h_i / √(h_iᴴ W_i h_i)`, the rest to `V`.

        It works on factors `W = F Fᴴ`, since `W_i − w_i w_iᴴ` would cancel.
        """
        channel = self.scaled.channel
        beams, rest = np.zeros_like(channel), []
        for (i, t), block in zip(self.whiteners.items(), solved, strict=True):
            real, imaginary = hermitian_parts(block)
            powers, directions = np.linalg.eigh(real + 1j * imaginary)
            factor = t @ (directions * np.sqrt(np.maximum(powers, 0)))
            if i < len(channel) and (useful := factor.conj().T @ channel[i]).any():
                useful /= np.linalg.norm(useful)
                beams[i] = factor @ useful
                factor = factor - np.outer(beams[i], useful.conj())
            rest.append(factor)
        directions, amplitudes, _ = np.linalg.svd(np.hstack(rest), full_matrices=False)
        matters = amplitudes > 1e-6 * max(np.linalg.norm(beams), amplitudes[0])
        return beams, (directions * amplitudes).T[matters]


def whitener(scaled: Scaled, terminal: int, levels: Floats | float = 1.0) -> Complexes:
    """`T_i ∝ (I + Σ_j a_j h_j h_jᴴ)^(−½)` on the linked antennas, and rows of zeros elsewhere.

    `a_j = 1 / level_j`, and `a_i` is also divided by `γ_i`. Unwhitened, a block's entries must
    cancel to many digits in the directions of the other terminals.
    """
    size, weighted = len(scaled.owner), (scaled.channel.T / np.sqrt(levels)).T
    used = np.ones(size, dtype=bool)
    if terminal < len(weighted):
        used = scaled.linked[terminal]
        weighted[terminal] /= np.sqrt(scaled.case.sinr[terminal])
    # Upper limits keep a block small in their directions too.
    limits = [convex for convex, concave in scaled.factors if not len(concave)]
    diagonal = np.ones(size)
    if scaled.weights is not None and terminal < len(weighted):
        diagonal += scaled.link_load()[scaled.owner, terminal]
    # The SVD of the channels, not the eigenvalues of their Gram matrix, keeps the weak ones.
    stacked = np.vstack([weighted.conj(), *limits, np.diag(np.sqrt(diagonal))])[:, used]
    _, gains, directions = np.linalg.svd(stacked, full_matrices=False)
    t = np.zeros((size, used.sum()), dtype=complex)
    t[used] = (directions.conj().T * (gains.min(initial=np.inf) / gains)) @ directions
    return t


def hermitian_parts(z: Any) -> tuple[Any, Any]:
    """`Re X` and `Im X`, for the Hermitian `X ⪰ 0` that a real `Z ⪰ 0` stands for."""
    n = z.shape[0] // 2
    return z[:n, :n] + z[n:, n:], z[n:, :n] - z[:n, n:]


def unwhitened_coordinates(t: Complexes, block: cp.Variable) -> cp.Expression:
    """The coordinates of `T X Tᴴ`, for the `X` that a real block stands for.

    Row by row, `vec(T X Tᴴ) = (T ⊗ T*) vec(X)`. The transpose of `Re X + Im X` is `Re X − Im X`.
    """
    real, imaginary = hermitian_parts(block)
    product = sparse.kron(t, t.conj(), format="csc")
    size = t.shape[1]
    transposed = np.arange(size**2).reshape(size, size).T.ravel()
    matrix = product.real + product.imag[:, transposed]
    return matrix @ cp.vec(real + imaginary, order="C")


def _gram(factor: Complexes) -> Complexes:
    return factor.conj().T @ factor


def _received(channels: Complexes) -> Floats:
    """A row for each `hᴴ X h`."""
    return _coordinates(channels[:, :, None] * channels[:, None, :].conj())


def _coordinates(matrices: Complexes) -> Floats:
    return (matrices.real + matrices.imag).reshape(len(matrices), matrices.shape[1] ** 2)


def _inverse_norms(rows: Floats) -> Floats:
    """Never above 1: a row of zeros stays as it is, and no right-hand side grows."""
    return 1 / np.maximum(np.linalg.norm(rows, axis=1), 1)


class Covariances(Supply):
    """The whitened blocks `X_b`, and all that is linear in them. Absent families have nothing.

    Each `X_b` is read from a real symmetric matrix of twice its size. cvxpy's own Hermitian
    variables tie that matrix's entries together, which costs Clarabel three digits.
    """

    def __init__(self, data: Parameters, sizes: tuple[int, ...]) -> None:
        super().__init__(data)
        self.real_blocks = [cp.Variable((2 * size, 2 * size), symmetric=True) for size in sizes]
        parts = map(hermitian_parts, self.real_blocks)
        x = cp.hstack([cp.vec(real + imaginary, order="C") for real, imaginary in parts])
        self.radiated = data["radiated"] @ x
        if "signal" in data:
            self.signal_over_target = data["signal"] @ x
            self.interference = data["interference"] @ x
            self.noise = data["noise"] - self._given("sinr_give")
        if "rows" in data:
            self.row_values = data["rows"] @ x
            self.row_bounds = data["bound"] + self._given("rows_give")
        self.link_cost: cp.Expression = cp.Constant(0.0)
        if "load" in data:
            self.share_of_fronthaul = data["load"] @ x
            self.link_cost = cp.sum(data["link_cost"] @ x)

    def _given(self, name: str) -> cp.Expression:
        return cp.multiply(self.data[name], self.slack(self.data[name].shape))
