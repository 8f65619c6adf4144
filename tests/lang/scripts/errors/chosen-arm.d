BEGIN { trace(0 ? 1 : unknown); }
