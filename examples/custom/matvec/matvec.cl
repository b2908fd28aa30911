// y = a x, for a dense matrix a. Each work-item computes one row.
kernel void matvec(global const float *a, long a_start,
                   global const float *x, long x_start,
                   global float *y, long y_start,
                   long rows, long cols) {
  long row = get_global_id(0);
  if (row >= rows) {
    return;
  }
  float sum = 0;
  for (long k = 0; k < cols; k++) {
    sum += a[a_start + row * cols + k] * x[x_start + k];
  }
  y[y_start + row] = sum;
}
