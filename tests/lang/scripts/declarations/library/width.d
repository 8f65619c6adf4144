inline int WIDTH = 9;
