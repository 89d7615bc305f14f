// The loops of hadoop.py. Each call from Python to the JVM is a round trip, and a file's name and size would take a
// dozen. Spark's own compiler builds this at run time, so there is no jar to ship; it knows no generics or lambdas.

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.util.*;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.FileSystem;

public class Loops {
    private final ObjectMapper json = new ObjectMapper();

    public List status(FileSystem system, String paths) throws IOException {
        List rows = new ArrayList();
        for (String path : parse(paths)) {
            try {
                rows.add(row(path, system.getFileStatus(new Path(path))));
            } catch (FileNotFoundException absent) {}
        }
        return rows;
    }

    public List children(FileSystem system, String paths, PathFilter filter) throws IOException {
        List rows = new ArrayList();
        for (String path : parse(paths)) {
            Path folder = new Path(path);
            FileStatus[] found = filter == null ? system.listStatus(folder) : system.listStatus(folder, filter);
            for (FileStatus status : found) rows.add(row(path, status));
        }
        return rows;
    }

    public List files(FileSystem system, String paths) throws IOException {
        List rows = new ArrayList();
        for (String path : parse(paths)) {
            RemoteIterator found = system.listFiles(new Path(path), true);
            while (found.hasNext()) rows.add(row(path, (FileStatus) found.next()));
        }
        return rows;
    }

    public List heads(FileSystem system, String paths, int most) throws IOException {
        List rows = new ArrayList();
        for (String path : parse(paths)) {
            try {
                InputStream stream = system.open(new Path(path));
                try {
                    rows.add(stream.readNBytes(most));
                } finally {
                    stream.close();
                }
            } catch (Exception unreadable) {
                rows.add(new byte[0]);
            }
        }
        return rows;
    }

    public String page(List rows, int start, int length) throws IOException {
        return json.writeValueAsString(rows.subList(start, Math.min(start + length, rows.size())));
    }

    private String[] parse(String paths) throws IOException {
        return (String[]) json.readValue(paths, String[].class);
    }

    private Object[] row(String asked, FileStatus status) {
        return new Object[] {asked, status.getPath().toString(), status.getLen(), status.isFile()};
    }
}
