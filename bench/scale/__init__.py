"""Speed and memory on generated catalogs, as ratios in one run. Linux only, as it reads /proc."""
