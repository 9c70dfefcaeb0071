"""The checker's own arithmetic. A size is (cpus, mem, gpus) in thousandths, and a ceiling may hold math.inf."""

NAMES = ("cpus", "mem", "gpus")
CPUS, MEM, GPUS = RESOURCES = (0, 1, 2)
NOTHING = (0, 0, 0)


def size_of(amounts, missing=0):
    return tuple(amounts.get(name, missing) for name in NAMES)


def plus(one, other):
    return one[0] + other[0], one[1] + other[1], one[2] + other[2]


def minus(one, other):
    return one[0] - other[0], one[1] - other[1], one[2] - other[2]


def times(size, count):
    return size[0] * count, size[1] * count, size[2] * count


def total(sizes):
    return tuple(map(sum, zip(NOTHING, *sizes, strict=True)))


def fits(size, room):
    """Compares only the resources that `size` asks for, so the room may be overdrawn on another."""
    cpus, mem, gpus = size
    return (cpus <= room[0] or not cpus) and (mem <= room[1] or not mem) and (gpus <= room[2] or not gpus)


def short(size, room):
    """Returns the resources of which `size` asks for more than there is."""
    return [each for each in RESOURCES if size[each] and size[each] > room[each]]


def words(size):
    units = ((size[CPUS], 1000, "cpus"), (size[MEM], 1_024_000, "GiB"), (size[GPUS], 1000, "gpus"))
    return " ".join(f"{amount / unit:.4g} {name}" for amount, unit, name in units if amount is not None and amount)
