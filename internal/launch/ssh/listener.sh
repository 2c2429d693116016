# Becomes an agent that listens. Nothing can be sent here, so Muster must be at $path, or on PATH under its own name.
if found=$(command -v "$path") && [ -x "$found" ]; then
	case $path in /*) is_trusted "$path" ;; esac && exec "$found" "$flag" "$listen"
fi
found=$(command -v muster) && exec "$found" "$flag" "$listen"
echo "the launcher passes no stdin on, so Muster cannot be sent; install it there as $path" >&2
exit 1
