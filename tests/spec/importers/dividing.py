from heddle.core.model.queues import Tree


def divide(root, total, label=""):
    """The guarantee and maximum that the scheduler gives each queue, by path."""
    tree = Tree(root)
    tree.divide(label, total, {}, exact=True)
    return {path: (queue.shares[label].guarantee, queue.shares[label].maximum) for path, queue in tree.by_path.items()}
